"""The command line of scripts/fuzz."""

import argparse
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from driver.options import count, setting
from driver.progress import Progress
from random_sql.campaign import QUERIES_PER_SEED, Campaign, cases_for, prepare_settings
from random_sql.forms import FORMS
from scratch import kernel_cache_for_tests, run_as_command

PLACES = ("device", "fallback", "native")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/fuzz",
        allow_abbrev=False,
        description="Compares random queries under `always` with PostgreSQL's own answers. "
        f"Each seed gives a schema and {QUERIES_PER_SEED} queries, each with planner settings.",
    )
    add = parser.add_argument
    add("--queries", type=count, default=500, help="how many (default: 500)")
    add("--seed", type=int, default=0, help="the first seed (default: 0)")
    add("--jobs", type=count, default=1, help="servers at once (default: 1)")
    add("--forms", type=form_list, default=list(FORMS), help=f"some of {','.join(FORMS)}")
    add("--texts", action="store_true", help="instead: string functions, patterns and collations")
    add("--depth", type=int, choices=range(4), default=2, help="of nesting, at most (default: 2)")
    add("--compiled", type=float, default=0.05, help="the share that is also compiled (0.05)")
    add("--assert", metavar="MAJOR", help="on an assertion build of that PostgreSQL")
    add_mode = parser.add_mutually_exclusive_group().add_argument
    add_mode("--fallback", action="store_true", help="make every fragment fall back")
    add_mode("--plan-only", type=count, metavar="N", help="only plan each query, under N settings")
    add("--set", type=setting, action="append", default=[], help="a server setting, as name=value")
    add("--schema", action="store_true", help="only print the SQL that makes the seed's tables")
    return parser.parse_args()


def form_list(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(FORMS):
        raise argparse.ArgumentTypeError(f"{min(unknown)} is none of {', '.join(FORMS)}")
    return text.split(",")


def run(campaign: Campaign, jobs: int) -> None:
    with kernel_cache_for_tests() as kernels, ThreadPoolExecutor(jobs) as pool:
        settings = prepare_settings(kernels)
        running = [pool.submit(campaign.work, settings) for _ in range(jobs)]
        try:
            with Progress("Comparing") as progress:
                while wait(running, 1, FIRST_EXCEPTION).not_done:
                    if any(job.done() and job.exception() for job in running):
                        break
                    progress.update(f"{campaign.places.copy().total()} queries")
        finally:
            campaign.stopping.set()
    for job in running:
        job.result()


def print_places(campaign: Campaign) -> None:
    by_form: dict[str, Counter[str]] = {form: Counter() for form in [*FORMS, "texts", "all"]}
    for (form, place), queries in campaign.places.items():
        by_form[form][place] += queries
        by_form["all"][place] += queries
    print(f"\n{'form':14}" + "".join(f"{title:>10}" for title in ("queries", *PLACES)))
    for form, places in by_form.items():
        if total := places.total():
            shares = "".join(f"{places[place] / total:10.1%}" for place in PLACES)
            print(f"{form:14}{total:10}{shares}")
    for reason, queries in campaign.fallbacks.most_common():
        print(f"{queries:6} fell back: {reason}")


def summarise(campaign: Campaign, plannings: int | None) -> None:
    if plannings:
        print(f"\n{campaign.places.total()} queries planned, each under {plannings} settings")
    else:
        print_places(campaign)
    found = campaign.findings
    if campaign.shared:
        print(f"{campaign.shared:6} changed under their settings just as PostgreSQL's own plans do")
    print(f"{found['difference']} differences, {found['crash']} crashes, ", end="")
    print(f"{found['row error']} errors in rows that the native plan did not reach")


def main(options: argparse.Namespace) -> bool:
    if options.schema:
        print(cases_for(options, options.seed).schema.script(), end="")
        return True
    campaign = Campaign(options)
    try:
        run(campaign, options.jobs)
    finally:
        summarise(campaign, options.plan_only)
    return not campaign.findings["difference"] and not campaign.findings["crash"]


if __name__ == "__main__":
    run_as_command(lambda: main(parse_options()))
