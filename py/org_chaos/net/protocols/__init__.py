"""Where the messages of each protocol end, and what they say. Each file has one `Framer`."""
