import numpy as np
from sklearn.cross_decomposition import PLSRegression

from fastda import PLSDA, AutoDA, Logistic, compare, evaluate

from .classifiers import FORMS
from .registry import Peer, case, data, in_r

CV_GLMNET = (
    'cv.glmnet(X, y, family=if (nlevels(y) > 2) "multinomial" else "binomial", alpha=0.5, '
    "foldid=order(order(y)) %% 5 + 1)"
)


def cv_glmnet(X, y, target, times=1):
    return in_r("glmnet::cv.glmnet", CV_GLMNET, X, y, target, times)


def fitting(model, shape, target, form=""):
    X, y = data(*shape)
    table, labels = FORMS[form](X, y)
    return lambda: model.fit(table, labels), [cv_glmnet(X, y, target)]


def folds(model, shape, target):
    X, y = data(*shape)
    training = slice(len(y) * 9 // 10)
    return lambda: evaluate(model, X, y), [cv_glmnet(X[training], y[training], target, 100)]


for model, target in ((AutoDA(), 20), (Logistic(), 5)):
    for shape, form in (
        ((60, 4459, 2), ""),
        ((102, 8191, 2), ""),
        ((47, 22_283, 3), "float32"),
        ((203, 3001, 5), "DataFrame, text labels"),
        ((1000, 20_000, 2), ""),
        ((3000, 150, 3), ""),
    ):
        name = "{!r}.fit, {:,} x {:,}, {} classes".format(model, *shape)
        if form:
            name += f", {form}"
        case(name, fitting, model, shape, target if shape[0] < 200 else 2, form)
case("100 folds of AutoDA(), 60 x 4,459", folds, AutoDA(), (60, 4459), 50)
case("100 folds of Logistic(), 60 x 4,459", folds, Logistic(), (60, 4459), 5)


def components():
    X, y = data(60, 4459)
    Y, models = np.eye(2)[y], {count: PLSDA(count) for count in range(1, 11)}

    def with_ikpls():
        from ikpls.numpy import PLS

        model = PLS(algorithm=1, scale_Y=False)
        model.fit(X[:54], Y[:54], 10)
        model.predict(X[54:])

    def with_scikit_learn():
        for count in models:
            PLSRegression(count).fit(X[:54], Y[:54]).predict(X[54:])

    peers = [Peer("ikpls", with_ikpls, 5, 100), Peer("PLSRegression", with_scikit_learn, 100, 100)]
    return lambda: compare(models, X, y), peers


case("100 folds of PLSDA, 1 to 10 components, 60 x 4,459", components)
