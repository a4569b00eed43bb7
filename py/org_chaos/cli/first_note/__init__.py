"""What `org-chaos init` finds out about a project, and the note that it writes."""
