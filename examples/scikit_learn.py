"""scikit-learn's Bayesian ridge regression, or logistic regression for labels."""

from sklearn.linear_model import BayesianRidge, LogisticRegression

from harness import Bernoulli, Fit, Normal, Problem, Unsupported


def fit(problem: Problem) -> Fit:
    if problem.y.ndim > 1:
        raise Unsupported("This example takes one output.")
    if problem.model.likelihood == "bernoulli":
        classifier = LogisticRegression().fit(problem.x, problem.y)
        return Fit(predict=lambda x: Bernoulli(classifier.predict_proba(x)[:, 1]), own_model=True)
    ridge = BayesianRidge().fit(problem.x, problem.y)
    # This estimator's sd includes the noise. For others, check that it does.
    return Fit(predict=lambda x: Normal(*ridge.predict(x, return_std=True)), own_model=True)
