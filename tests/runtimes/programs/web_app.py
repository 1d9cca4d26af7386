"""A Flask application with one leak."""

import flask

app = flask.Flask(__name__)
VISITS = []


@app.route("/")
def index():
    VISITS.append([f"visit {i}" for i in range(500)])
    return flask.jsonify(rows=[{"id": i} for i in range(100)])
