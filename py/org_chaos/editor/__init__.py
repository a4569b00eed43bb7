"""What an editor can ask for. A request is a JSON object, and its unsaved buffers count for more than the disk."""
