"""Drawing and animating faces."""
