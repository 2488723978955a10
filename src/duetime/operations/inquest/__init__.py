"""The parts of `why`: the evidence about an instant, and the answers that follow from it."""
