"""Starting commands, collecting what they print, and ending all that they leave."""
