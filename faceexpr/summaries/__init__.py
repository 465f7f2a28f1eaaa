"""From scores or a coder's intervals to episodes, and to the tables of a study."""
