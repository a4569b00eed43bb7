"""What a block names under `fault`, but is no mishap: other sizes, settings, inputs, versions, or several copies."""
