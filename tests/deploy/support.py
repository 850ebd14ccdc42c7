"""The deployment files, and the programs that read them."""

import json
import subprocess
from contextlib import contextmanager

import yaml

from tests.support.needs import ROOT, program
from tests.support.running import PATIENCE_S

CHART = ROOT / "deploy" / "helm" / "judgesvc"
COMPOSE = ROOT / "deploy" / "compose"
RULES = CHART / "files" / "rules.yml"
DASHBOARD = CHART / "files" / "dashboard.json"
ROW = json.dumps({"input": "Capital of France?", "output": "Paris", "references": ["Paris"]})
EVERYTHING = yaml.safe_load((ROOT / "tests" / "deploy" / "everything.yaml").read_text())


def attempt(name, *args, **options):
    command = [program(str(name)), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def run(name, *args, **options):
    done = attempt(name, *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def started(command, log_file, **options):
    with log_file.open("a") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(PATIENCE_S)
        finally:
            process.kill()


def template(values, release="judgesvc"):
    flags = ("--namespace=judges", "--values=-")
    return attempt("helm", "template", release, CHART, *flags, input=yaml.safe_dump(values))


def render(values):
    """The chart's objects, by kind and name."""
    done = template(values)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pod_of(objects, name="judgesvc"):
    return objects["Deployment", name]["spec"]["template"]


def rules():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]
