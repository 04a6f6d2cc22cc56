"""One logistic model of a score's residuals, whose terms are regions chosen by penalised deviance.

With x the score's log odds, and "the scores are true probabilities" as the null hypothesis:

    logit P(positive) = x + sum over regions r of [row in r] * (a_r + b_r * x)

The region of all rows may also have a linear spline in x.
"""
