"""From frames to rows of scores, and from those to episodes."""
