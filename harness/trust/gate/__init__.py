"""The gate: learn where a prediction is off, judge those places on other rows, and repair it.

`building/` makes a gate from evaluated rows. It learns one of the `corrections/`, with the
`learner/`. The modules beside them are what is stored and used on new rows: a `LearnedGate` decides
about the model's prediction, and a `RepairCheck` about the repaired one.
"""
