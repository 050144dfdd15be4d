"""Classification, link prediction and regression, on the encoders and the loop that ranking uses."""
