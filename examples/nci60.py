"""More genes than samples: 20 NCI60 cell lines on 50 arbitrary genes."""

import warnings

from fastda import LDA, QDA, RDA, datasets, evaluate

GENES = [
    *(1964, 5383, 2792, 6028, 6419, 310, 3603, 6088, 3761, 3114, 6525, 3091, 4619, 3903, 701),
    *(6132, 1676, 286, 2233, 6501, 6057, 4717, 4360, 6767, 4462, 4821, 3701, 4041, 1966, 1000),
    *(6548, 6134, 4695, 5406, 167, 3246, 5152, 1470, 2161, 1572, 969, 2814, 2808, 2503, 1034),
    *(941, 1580, 3160, 1803, 5816),
]

X, y = datasets.load_nci60(return_X_y=True)
lines = y.isin(["BREAST", "COLON", "LEUKEMIA"])
X, y = X.loc[lines, GENES], y[lines]

for model in (LDA(shrinkage=0), QDA(), RDA(pooling=0.2, shrinkage=0.05)):
    print(model)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            calls = model.fit(X, y).predict(X)
        except ValueError as error:
            print("  refused:", error)
            continue
        result = evaluate(model, X, y, cv="loo", group_replicates=False)  # as published
    if caught:
        print("  warns:", caught[0].message)
    wrong = [f"{true} called {call}" for true, call in zip(y, calls, strict=True) if true != call]
    print(f"  training errors: {len(wrong)}", *wrong, sep="; ")
    print(f"  leave-one-out errors: {result.error * len(y):.0f} of {len(y)}")
