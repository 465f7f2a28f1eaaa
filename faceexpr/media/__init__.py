"""Pictures and video, in and out, as they are meant to be shown."""
