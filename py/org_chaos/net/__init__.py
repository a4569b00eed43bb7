"""The proxy in front of each service: it passes bytes on, tells exchanges apart, and hands them to toxics."""
