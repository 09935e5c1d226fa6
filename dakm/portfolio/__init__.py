"""`kernel="auto"`: several preparations and kernel shapes for each view, as further candidates for step 8."""
