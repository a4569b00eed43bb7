"""Results, and their forms: Org, JSON, JUnit and text for a terminal."""
