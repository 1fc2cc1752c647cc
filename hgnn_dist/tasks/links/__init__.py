"""`task=link_prediction`: plain, typed and two-sided graphs."""
