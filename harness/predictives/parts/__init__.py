"""What the forms of prediction reduce to, and what they share.

summary, views, distances                  what is kept of a prediction that met its targets
atoms, jitter, uncertainty                 further arrays of a summary
draws, draw_summary, draw_mistakes         for forms that hold draws
outputs, joint_draws                       for forms with several outputs
repairs, error_shape, bounds               what a gate does to a prediction
flaws, names, ownership                    how a form takes in the user's arrays
"""
