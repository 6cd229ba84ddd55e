"""The live view in a real browser, and video."""

import ctypes.util
import json
import re
import signal
import sys
from contextlib import closing
from http.client import HTTPConnection

import imageio.v2 as imageio
import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from command import prism, start
from example_files import EXAMPLES, ROOT
from prism_bringup import cli
from prism_bringup.view import editing
from prism_bringup.view.live import LiveView, with_movable_obstacles
from prism_bringup.view.server import LocalServer
from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_tuning.episode import Episode


def test_a_browser_watches_an_episode_on_loopback_and_finishes_it(open_page, tmp_path):
    process = start("run", "ball", "--view", "--port", 18080, "--json")
    try:
        url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
        page = open_page(url)
        page.wait_for_selector("#status:has-text('success in')")
        listening = [each.laddr.ip for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        assert page.get_by_role("slider").count() > 10
        assert page.locator(".u-legend").get_by_text("clearance").is_visible()
        scene = imageio.imread(page.screenshot(path=tmp_path / "view.png"))[160:, :700, :3]  # without notice and panel
        red, green, blue = np.moveaxis(scene.astype(int), -1, 0)
        assert ((red > 1.5 * blue) & (green > 1.3 * blue)).sum() > 1000  # the orange ball, in the goal's green or not
        page.goto("about:blank")
        page.wait_for_timeout(4000)
        page.goto(url)
        with page.expect_download() as saved:
            page.get_by_role("button", name="Save scene").click()
        assert load_settings([saved.value.path()]).obstacles[0].velocity is None
        page.get_by_role("button", name="Finish").click()
        page.wait_for_selector("#status:has-text('has ended')", state="attached")
        assert json.loads(process.communicate(timeout=60)[0])["success"]
        assert page.elsewhere == []
    finally:
        process.kill()


def test_a_browser_plays_a_bag_and_goes_to_where_the_slider_is_put(open_page):
    process = start("replay", ROOT / "tests" / "data" / "bag-0.2.0", "--view", "--port", 18100, "--json")
    try:
        page = open_page(next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))))
        page.wait_for_selector("#costs:has-text('clearance')")
        playing = page.get_by_role("checkbox").first
        for _ in range(30):  # a key does nothing at a moment when the slider is there already
            page.get_by_role("slider").press("End")
            page.wait_for_timeout(1000)
            if not playing.is_checked():
                break
        expect(playing).not_to_be_checked()
        page.get_by_role("slider").press("Home")
        page.wait_for_selector("#status:text-matches('^0.00 s')")
        page.get_by_role("button", name="Finish").click()
        assert json.loads(process.communicate(timeout=60)[0])["cycles"] > 0
    finally:
        process.kill()


def play(view, episode, *moves):
    """`play_on`, with each of the user's `moves` tried in turn until it returns something true."""
    say, waiting = view._panel.say, [*moves, lambda text: view._panel.clicked.add("Finish")]

    def react(text):
        say(text)
        if waiting[0](text):
            waiting.pop(0)

    view._panel.say = react
    view.play_on(episode)


def test_a_wall_follows_after_the_end_and_a_restart_is_clean(monkeypatch):
    monkeypatch.setattr("prism_bringup.view.live.PATIENCE", 0)
    settings = with_movable_obstacles("ball", load_settings([], ["task.time_limit_s=0.2"]))
    episode = Episode(Planner("ball", settings), 0)
    with LiveView(episode, 18091) as view:
        episode.on_cycle, picture, wall = view, view._picture, episode.trial.plant.pose("wall").position.copy()
        episode.run("ball")
        picture.obstacles["wall"].position, picture.goal.position = wall + np.array([0.03, 0, 0]), (0, 2, 0.3)
        play(
            view,
            episode,
            lambda text: "Not taken" in text and episode.trial.plant.pose("wall").position[0] > wall[0] + 0.029,
            lambda text: view._panel.clicked.add("Restart") or True,
            lambda text: view._episode is not episode and "Drag something" in text,
        )
    assert picture.goal.position == pytest.approx(view._episode.trial.goal.position)


def test_a_dragged_object_or_spot_says_whether_the_job_can_be_done_and_is_saved(monkeypatch, tmp_path):
    monkeypatch.setattr("prism_bringup.view.live.PATIENCE", 0)
    bracket = {"file": str(EXAMPLES / "steps/things/bracket.obj"), "mass": 0.1, "start": {"xyz": [-0.3, 0.2]}}
    job = {
        "objects": {"bracket": bracket},
        "steps": [{"place": {"object": "bracket", "to": {"xyz": [-0.3, 0]}}}, "home"],
    }
    (file := tmp_path / "job.yaml").write_text(json.dumps(job))
    episode = Episode(Planner(str(file), with_movable_obstacles(str(file), load_settings([file]))), 0)
    with LiveView(episode, 18092) as view:

        def drag(key, *position):
            return lambda text: setattr(view._picture.places[key], "position", position) or True

        play(
            view,
            episode,
            drag("bracket", 0, 1.5, 0),
            lambda text: "cannot be done so" in text and "reach" in text,
            drag("bracket", -0.2, 0.25, 0.3),
            lambda text: "can be done from here" in text,
            drag(0, -0.25, -0.2, 0),
            lambda text: view._episode.planner.settings.steps[0].place.to.xyz == (-0.25, -0.2),
        )
        assert "· 1. place bracket" in view._panel._steps.content
    (saved := tmp_path / "scene.yaml").write_text(editing.as_file(view._episode, {"carry": {"tools": 7}}))
    again = Planner(str(saved))
    assert editing.places(again)["bracket"][:2] == pytest.approx((-0.2, 0.25))
    assert (again.settings.weights, again.settings.steps[0].place.to.xyz) == ({"carry": {"tools": 7}}, (-0.25, -0.2))


@pytest.mark.parametrize("how", ["Restart", "Ctrl-C"])
def test_an_abandoned_episode_is_no_result_and_an_interrupted_one_is_saved(monkeypatch, tmp_path, how):
    monkeypatch.setattr("prism_bringup.view.live.PATIENCE", 0)
    show = LiveView.__call__

    def user(view, episode):
        if view._cycles == 3:
            view._panel.clicked.add(how) if how == "Restart" else signal.raise_signal(signal.SIGINT)
        show(view, episode)

    monkeypatch.setattr(LiveView, "__call__", user)
    monkeypatch.setattr(LiveView, "play_on", lambda view, episode: None)
    arguments = "run", "ball", "--view", "--port=18093", "--set=task.time_limit_s=1", f"--out={tmp_path}"
    monkeypatch.setattr(sys, "argv", ["prism", *arguments])
    with pytest.raises(SystemExit):
        cli.main()
    failure = json.loads((tmp_path / "result.json").read_text())["failure"]
    assert failure.partition(":")[0] == ("time limit" if how == "Restart" else "interrupted")


def test_the_episode_follows_the_handles_and_sliders(monkeypatch):
    monkeypatch.setattr("prism_bringup.view.live.PATIENCE", 0)
    episode = Episode(Planner("ball", with_movable_obstacles("ball", Settings())), 0)
    first_goal, wall = episode.trial.goal, episode.trial.plant.pose("wall")
    with LiveView(episode, 18090) as view:
        episode.on_cycle, picture = view, view._picture
        picture.goal.position = (0, 2, 0.3)
        picture.obstacles["wall"].position = wall.position + np.array([0.05, 0.03, 0])
        view._panel._sliders["carry", "posture"][0].value = 0.0
        episode.cycle()
        assert episode.trial.goal is first_goal
        assert "out of the arms' reach" in view._refusal
        picture.goal.position = (0.05, 0.3, 0.42)
        assert episode.run("ball").record["failure"] is None
        assert view._server.request_share_url() is None
    assert episode.trial.plant.pose("payload").position == pytest.approx([0.05, 0.3, 0.42], abs=0.03)
    assert episode.trial.plant.pose("wall").position - wall.position == pytest.approx([0.05, 0.03, 0])
    assert episode.cycles[-1][1].costs["posture"] == 0 < episode.cycles[5][1].costs["posture"]


def test_only_the_views_own_page_may_open_its_websocket():
    server = LocalServer(0)
    own = f"127.0.0.1:{server.get_port()}"
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="

    def answer(**headers):
        """The names are only in the headers: every request goes to this server."""
        with closing(HTTPConnection("127.0.0.1", server.get_port(), timeout=30)) as connection:
            connection.request("GET", "/", headers=headers)
            return connection.getresponse()

    try:
        for host in (own, "localhost:9000"):
            assert answer(Host=host, Origin=f"http://{host}", **upgrade).status == 101
        for origin in ("https://site.invalid", "null", "http://127.0.0.1:1", f"http://{own}.site.invalid"):
            assert answer(Origin=origin, **upgrade).status == 403
        for rebound in (f"site.invalid:{server.get_port()}", "localhost.site.invalid"):
            assert answer(Host=rebound, Origin=f"http://{rebound}", **upgrade).status == 403
            assert answer(Host=rebound).status == 403
        assert (answer().status, answer().getheader("X-Frame-Options")) == (200, "DENY")
    finally:
        server.stop()


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
def test_a_video_shows_one_arm_from_a_file_moving_and_keeps_an_earlier_one(tmp_path):
    (file := tmp_path / "ball.mp4").write_text("earlier")
    cell = f"cell={{left: {{model: {{file: {EXAMPLES}/arms/seven.urdf, flange: flange}}}}, right: null}}"
    finished = prism("run", "home", "--set", cell, "--set", "task.time_limit_s=0.5", "--video", file)
    assert "time limit" in finished.stdout, finished.stderr
    frames = np.array(imageio.mimread(file, memtest=False), int)
    assert frames.shape[1:] == (544, 960, 3)
    assert len(frames) > 20
    assert (abs(frames[-1] - frames[0]).max(axis=-1) > 60).sum() > 1000
    assert (tmp_path / "previous-1" / "ball.mp4").read_text() == "earlier"
