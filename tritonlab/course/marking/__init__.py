"""From a submission to its scores: hidden cases, the judges, and writing down what they found."""
