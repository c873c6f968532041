import shlex

import pytest

import trailmix as tm
from planted_results import check_ins, weeks
from trailmix.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    young = dict(zip(weeks().users, weeks().attributes["young"], strict=True))
    log = check_ins().log.assign(young=lambda t: t["user"].map(young))
    log.assign(half=log["time"].dt.strftime("%p")).to_csv("log.csv", index=False)
    tm.simulate.phone_days(6, 7, random_state=0).log.to_csv("days.csv", index=False)

    def command(line, status=0):
        try:
            result = main(shlex.split(line))
        except SystemExit as exit:
            result = exit.code
        out, err = capsys.readouterr()
        assert result == status, err
        return out, err

    return command
