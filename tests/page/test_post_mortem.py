"""Looking back, incidents, causes and rollouts: live, and in a replay's file."""

import re
from dataclasses import replace

import polars as pl
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

from monitor.demo.traffic import Conditions, Traffic
from monitor.times import HOUR, MINUTE
from tests.page.browser import in_both
from tests.page.scenes import MARKUP, Scene, Tour
from tests.page.test_live import LABEL, NAMES
from tests.support.engines import START, Driver, delivery
from tests.support.features import samples
from tests.support.programs import eventually

INCIDENTS = "#incidents li a"
BRAZIL = f"auc_drop-{(START + 12 * HOUR) // 1000}"


@pytest.fixture(params=["live", "replay"])
def url(request, stage, tour):
    stage.scene = tour.later.published(0)
    return stage.url if request.param == "live" else tour.report


def assert_shows(browser, result):
    """The figures that were published then."""
    browser.wait_for("#moment", f"{result['end'][11:16]} UTC")
    assert browser.texts("#tiles b")[:2] == [
        f"{result['overall'][of]:.3f}" for of in ("auc", "gauc")
    ]
    names, aucs = browser.texts("#segments td.name a"), browser.texts("#segments td b")
    assert dict(zip(names, aucs, strict=True)) == {
        f"{dimension}={name}": f"{entry['auc']:.3f}"
        for dimension, segments in result["segments"].items()
        for name, entry in segments.items()
    }
    assert f"{abs(result['auc_change']['change']):.3f}" in browser.text("#change .heading")


@in_both
def test_an_incident_opens_the_page_as_it_was_and_there_is_a_way_back(browser, url, tour):
    browser.open(url, model="v1")
    browser.click("#incidents li:nth-child(2) a")
    eventually(lambda: browser.view.get("at", "") > "2026-03-02T12")
    then = tour.result(browser.view["at"])
    assert_shows(browser, then)
    assert (browser.text(LABEL), browser.texts(NAMES)[0]) == ("Critical", "BR")
    assert re.match("Likely cause: .*country=BR", browser.text("h1"))
    browser.wait_for("#causes figure", "country=BR over time")
    worst = min(
        alert["value"]
        for result in tour.driver.results
        for alert in result["alerts"]
        if alert["kind"] == "auc_drop" and (alert["blame"] or {}).get("segment") == "BR"
    )
    assert f"At worst AUC {worst:.3f}" in browser.text("#incidents [aria-current]")
    assert f"to {worst:.3f}" in browser.text("#verdict p")

    browser.click("#moment a", "← Earlier")
    eventually(lambda: browser.view["at"] < then["end"])
    assert_shows(browser, tour.result(browser.view["at"]))
    browser.click("#moment .now")
    browser.wait_for(LABEL, "Healthy")
    assert not browser.texts("#moment .now, #causes")


def test_a_click_on_the_chart_opens_that_moment(browser, url, tour):
    browser.open(url, model="v1", at="2026-03-02T18:10:00Z")
    assert (browser.view["at"], browser.text(LABEL)) == ("2026-03-02T18:00:00Z", "Healthy")
    plot = browser.find("#timeline .u-over")
    ActionChains(browser.driver).move_to_element(plot).click().perform()
    browser.wait_for(LABEL, "Critical")
    assert "13:00" < browser.view["at"][11:16] < "15:00"
    assert_shows(browser, tour.result(browser.view["at"]))


def test_each_incident_is_one_row_with_the_same_times_everywhere(browser, url, tour):
    def blames_brazil(result):
        return any("country=BR" in alert["summary"] for alert in result["alerts"])

    last = max(result["end"] for result in tour.driver.results if blames_brazil(result))
    span = f"12:00 to {last[11:16]}"
    for view in {"window": "1h"}, {"window": "2h"}, {"dimension": "country", "segment": "BR"}:
        browser.open(url, model="v1", at="2026-03-02T14:00Z", **view)
        rows = browser.texts(INCIDENTS)
        assert len(rows) == (1 if "segment" in view else 3)
        assert sum(row.endswith(span) for row in rows) == 1
        assert "since 2 Mar 2026, 12:00 UTC" in browser.text("#verdict p")
    ActionChains(browser.driver).move_to_element(browser.find("#timeline .u-over")).perform()
    browser.wait_for("#timeline .tooltip", span)


def test_an_alerts_link_opens_now_while_it_fires_and_its_worst_moment_later(browser, stage, tour):
    link = {"monitor": "feed", "model": "v1", "window": "1h", "episode": BRAZIL}
    stage.scene = tour.in_brazil.published(0)
    browser.open(stage.url, **link)
    assert "country=BR" in browser.text("h1")
    assert "at" not in browser.view
    stage.scene = tour.on_a_host.published(0)
    browser.refresh()
    browser.wait_for("h1", "host=h4")  # whoever is watching stays in the present
    browser.open(stage.url, **link)
    assert "country=BR" in browser.text("h1")
    assert "12:00" < browser.view["at"][11:16] < "16:00"
    browser.click("#moment .now")
    browser.wait_for("h1", "host=h4")


def test_a_link_opens_its_incident_though_the_alerts_onset_had_moved(browser, url):
    browser.open(url, model="v1", episode=f"feature_broken-{(START + 20 * HOUR) // 1000}")
    assert "host=h4" in browser.text("h1")
    assert "18:30 to" in browser.text("#incidents [aria-current]")
    browser.open(url, model="v1", episode=f"feature_broken-{(START + 13 * HOUR) // 1000}")
    assert browser.text(LABEL) == "Not found"


def test_a_fault_in_one_country_is_blamed_on_no_other(tour):
    early = (result for result in tour.driver.results if result["end"] < "2026-03-02T12")
    causes = [cause for result in early for alert in result["alerts"] for cause in alert["causes"]]
    assert {str(cause["where"]) for cause in causes} == {str({"country": "KR"})}


def test_an_incident_whose_windows_are_gone_says_so_and_what_it_was(browser, stage, tour):
    (one,) = tour.later.published(0).snapshot.monitors
    pages = {window: pages[-1:] for window, pages in one.history.pages.items()}
    history = replace(one.history, pages=pages)
    stage.scene = tour.later.but(monitors=(replace(one, history=history),))
    browser.open(stage.url, model="v1", episode=BRAZIL)
    assert browser.text(LABEL) == "Not kept"
    assert "country=BR" in browser.text("#verdict p")
    assert "The history begins at" in browser.text("#verdict p")
    assert not browser.texts("#tiles, #segments")
    browser.click("#verdict a")
    browser.wait_for(LABEL, "Healthy")


@in_both
def test_the_cause_leads_with_its_distribution_and_slices(browser, url):
    browser.open(url, model="v1", at="2026-03-02T20:30Z")
    assert browser.text("h1").startswith("affinity is 0 in 100% of the rows of host=h4")
    browser.wait_for("#causes .level", "→ 100%")
    browser.wait_for("#causes figure h2", "over time")
    assert browser.texts("#causes figure h2") == ["affinity in host=h4", "host=h4 over time"]
    browser.click("#causes .chip", "Feature mean")
    assert browser.find("#causes .chart").get_attribute("aria-label").startswith("Feature mean")
    browser.wait_for("#slices th", "host")
    assert browser.texts("#slices tr:has(.worse) bdi") == ["h4"]
    Select(browser.find("select[name=by]")).select_by_value("device")
    eventually(lambda: browser.texts("#slices bdi") == ["android", "desktop", "ios"])


def test_example_rows_need_the_token_and_are_in_no_file(browser, stage, tour):
    stage.scene, stage.listener.token = tour.on_a_host.published(0), "Zq8"
    browser.open(stage.url)
    browser.wait_for("#slices button", "example rows of host=h4")
    browser.click("#slices button")
    browser.wait_for("#slices .note", "aucmon link")
    assert all("403" in complaint for complaint in browser.complaints())
    browser.open(stage.url, token="Zq8")
    browser.wait_for("#slices button", "example rows of host=h4")
    browser.click("#slices button")
    browser.wait_for("#slices .ids", "user-")
    rows = "[aria-label='Example rows'] td"
    assert browser.texts(f"{rows}:is(:nth-child(5), :nth-child(6))") == ["h4", "0"] * 10
    browser.click("#slices button[name=pairs]")
    browser.wait_for("#slices h3", "Worst pairs")
    assert browser.texts(f"{rows}:is(:nth-child(4), :nth-child(5))") == ["0", "h4", "1", "h4"] * 10
    browser.open(tour.report)
    assert "user-1" not in browser.driver.page_source


def test_markup_in_a_feature_or_a_version_stays_text(browser, stage):
    driver, traffic = Driver(Tour.section), Traffic(3, 200, click_rate=0.12, logs_features=True)
    for start, end, host, build in (0, 7, None, "b1"), (7, 9, "h4", MARKUP):
        conditions = Conditions(broken_host=host)
        shown, clicks = traffic.generate(START + start * HOUR, 60 * (end - start), conditions)
        shown = shown.with_columns(pl.col("host").replace("h4", MARKUP), build=pl.lit(build))
        made = delivery(driver.monitor, shown, clicks, START + end * HOUR - MINUTE)
        made.samples = samples(driver.monitor, shown)
        driver.receive(made)
    stage.scene, stage.listener.token = Scene.of(driver.engine), "Zq8"
    browser.open(stage.url, token="Zq8")
    browser.wait_for("#slices button", MARKUP)
    browser.click("#slices button")
    browser.wait_for("[aria-label='Example rows'] td", MARKUP)
    for part in "h1", "#causes figure h2", "#incidents", "#rollouts", "[aria-label='Slices'] td":
        browser.wait_for(part, MARKUP)
    assert browser.run("return document.images.length") == 0


def test_a_challenger_is_held_against_the_incumbent_and_the_gate_speaks(browser, url, tour):
    browser.open(url, model="v2")
    end = tour.driver.results[-1]["end"]
    old, new = (tour.result(end, model)["overall"]["auc"] for model in ("v1", "v2"))
    assert browser.text("h1") == f"v2 is worse than v1 by {old - new:.4f} in AUC."
    assert f"v1: {old:.3f}" in browser.texts("#tiles .tile")[0]
    assert browser.texts("#models td:nth-child(2) b") == [f"{old:.3f}", f"{new:.3f}"]
    assert not browser.texts("#change")
    gates = [gate for gate in tour.later.snapshot.monitors[0].releases.gates({}) if gate.baseline]
    assert set(browser.texts("#rollouts small")) == {gate.reason for gate in gates}
    assert any(line.startswith("Version b2 of v1") for line in browser.texts("#rollouts .text"))


def test_versions_are_marked_on_the_chart(browser, url):
    browser.open(url, model="v1")
    assert "new version" in browser.text("#timeline .legend")
    plot = browser.find("#timeline .u-over")
    ActionChains(browser.driver).move_to_element_with_offset(plot, 300, 0).perform()
    browser.wait_for("#timeline .tooltip", "Newest version: b2, since 2 Mar 2026, 17:30")


def test_a_healthy_segment_does_not_take_the_blame_for_another(browser, stage, tour):
    stage.scene = tour.in_brazil.published(0)
    browser.open(stage.url, dimension="country", segment="US")
    assert browser.text("h1").startswith("All traffic: ")
    assert "No alert names country=US" in browser.text("#verdict .own")
    assert browser.texts("#timeline .legend span:has(> .shade)") == ["elsewhere"]
    assert not browser.texts("#tiles .alerting, #incidents")


def test_a_replay_opens_on_its_worst_incident_with_the_table_of_that_time(browser, tour):
    browser.open(tour.report)
    drops = [
        (alert["baseline"] - alert["value"], alert["blame"], result["end"])
        for result in tour.driver.results
        for alert in result["alerts"]
        if (alert["kind"], alert["dimension"]) == ("auc_drop", None)
    ]
    _, blame, end = max(drops, key=lambda drop: drop[0])
    assert (browser.view["at"], browser.texts(NAMES)[0]) == (end, blame["segment"])
    assert blame["segment"] in browser.text("h1")
    assert "had 3 incidents in this replay; this is the worst" in browser.text("#verdict p")


@pytest.mark.parametrize(
    ("scene", "view"),
    [
        ("on_a_host", {"scheme": "dark", "width": 360}),
        ("later", {"episode": BRAZIL, "model": "v1"}),
        ("later", {"scheme": "dark", "model": "v2"}),
    ],
)
def test_axe_finds_nothing_serious(browser, stage, tour, scene, view):
    stage.scene = getattr(tour, scene).published(0)
    browser.open(stage.url, **view)
    browser.wait_for("#slices td")
    assert browser.serious_violations() == []
    assert browser.run("return document.documentElement.scrollWidth") <= view.get("width", 1280)


def test_axe_finds_nothing_serious_in_old_figures(browser, stage, tour):
    stage.scene = tour.in_brazil.published(5 * HOUR)
    browser.open(stage.url)
    assert browser.text(LABEL) == "Stale"
    assert browser.serious_violations() == []
