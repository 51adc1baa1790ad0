"""The calls around a fit: summaries of rows, scoring, reading the cinema file, and plots."""

from pathlib import Path

import numpy as np
import pandas as pd
from generated import known
from harness import OURS, Race, case
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import linear_model
from sklearn.model_selection import train_test_split

from plumbfit import LinearRegression, Moments, cinema, plot


def moments(rows, features):
    X, y, _ = known(rows, features)

    def by_numpy():
        table = np.c_[X, y]
        return table.mean(axis=0), np.cov(table.T)

    return Race({OURS: lambda: Moments.from_data(X, y).means, "NumPy": lambda: by_numpy()[0]})


case("Moments 300,000×20, beside cov", 1, ["NumPy"], moments, 300_000, 20)
case("Moments 100×4, beside cov", 1, ["NumPy"], moments, 100, 4)


def score(rows, features):
    X, y, _ = known(rows, features)
    ours, theirs = LinearRegression().fit(X, y), linear_model.LinearRegression().fit(X, y)
    return Race({OURS: lambda: ours.score(X, y), "scikit-learn": lambda: theirs.score(X, y)})


case("score 300,000×20", 1, ["scikit-learn"], score, 300_000, 20)
case("score 100×4", 1, ["scikit-learn"], score, 100, 4)


def prepare():
    path = Path(__file__).parent.parent / "data" / "cinema_generated.csv"

    def by_pandas():
        table = pd.read_csv(path).query("not (SNS2 > 1000 and sales < 8500)")
        train, test = train_test_split(table, test_size=0.2, random_state=0)
        return [len(part.fillna(train.mean())) for part in (train, test)]

    return Race({OURS: lambda: [*map(len, cinema.prepare(path)[:2])], "pandas": by_pandas})


case("cinema.prepare", 1, ["pandas"], prepare)


def picture(rows):
    X, y, _ = known(rows, 1)
    model = LinearRegression().fit(X, y)

    def rendered(draw):
        figure = Figure()
        draw(figure.add_subplot())
        FigureCanvasAgg(figure).draw()
        return len(figure.axes[0].lines)

    def by_hand(ax):
        ends = np.array([[X.min()], [X.max()]])
        ax.scatter(X, y, s=6, linewidths=0, label="data")
        ax.plot(ends, model.predict(ends), label="fit")
        ax.legend(loc="upper left")

    return Race(
        {
            OURS: lambda: rendered(lambda ax: plot.fit(model, X, y, ax)),
            "matplotlib": lambda: rendered(by_hand),
        }
    )


case("plot.fit 1,000,000 rows, rendered", 1, ["matplotlib"], picture, 1_000_000)
