rule study_row:
    """One store's errors, gap, bound to quote and, if it has scores, its audit."""
    input:
        store=lambda w: get_point(w).store,
        changed=changes("study_row"),
    output:
        "results/studies/{experiment}/{point}.csv",
    log:
        "results/logs/study_row/{experiment}/{point}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=2000, per_input_mb=100),
    params:
        *code("jobs/estimates.py"),
        position=lambda w: get_point(w).position,
        run=runner("study_row"),
    shell:
        "{params.run:q} jobs/estimates.py:study_row --store {input.store:q} --output {output}"
        " 2> {log}"


use rule bounds_table as study with:
    input:
        tables=for_each_point("results/studies/{experiment}/{point}.csv"),
        changed=changes("study"),
    output:
        report("results/studies/{experiment}.csv", "captions/study.rst", section("Tables")),
    log:
        "results/logs/study/{experiment}.log",


rule trade_off:
    """Take a trade-off's numbers from the rows of its stores."""
    input:
        rows=lambda w: get_figure(w).files("results/studies/{experiment}/{point}.csv"),
        changed=changes("trade_off"),
    output:
        "figures/{figure}.csv",
    log:
        "results/logs/trade_off/{figure}.log",
    wildcard_constraints:
        figure=one_of(PLAN.trade_offs),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/tables.py"),
        labels=lambda w: get_figure(w).facets.labels,
        columns=lambda w: get_figure(w).trade_off,
        run=runner("trade_off"),
    shell:
        "{params.run:q} jobs/tables.py:trade_off --rows {input.rows} --output {output} 2> {log}"


rule subgroups:
    """The errors, the gap and the bound for each class, or for each value of a column."""
    input:
        stores=lambda w: [point.bounded_store for point in get_points(w)],
        data=lambda w: ancient(lookups.files_with_column(get_points(w), w.by)),
        changed=changes("subgroups"),
    output:
        report(
            "results/subgroups/{experiment}/{by,[^/]+}.csv",
            "captions/subgroups.rst",
            section("Tables"),
        ),
    log:
        "results/logs/subgroups/{experiment}/{by}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=60, mem_mb=4000, per_input_mb=20),
    params:
        *code("jobs/estimates.py"),
        by=inert(lambda w: w.by),
        positions=inert(lambda w: [point.position for point in get_points(w)]),
        data=inert(lambda w: redacted(as_plain(lookups.sources_of_column(get_points(w), w.by)))),
        run=runner("subgroups", sources=lambda w: lookups.sources_of_column(get_points(w), w.by)),
    shell:
        "{params.run:q} jobs/estimates.py:subgroups --stores {input.stores:q} --output {output:q}"
        " 2> {log:q}"


rule point_report:
    """One page to hand over: a store's errors, its guarantee and what an attacker can learn."""
    input:
        store=lambda w: get_point(w).store,
        changed=changes("point_report"),
    output:
        "results/reports/{experiment}/{point}.html",
    log:
        "results/logs/report/{experiment}/{point}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=60, mem_mb=4000, per_input_mb=100),
    params:
        *code("jobs/report.py", *sorted(ROOT.glob("scripts/fcmi/answers/*.html"))),
        title=lambda w: get_point(w).title,
        run=runner("point_report"),
    shell:
        "{params.run:q} jobs/report.py:page --store {input.store:q} --output {output} 2> {log}"


# The same for the experiment's last point.
use rule point_report as experiment_report with:
    input:
        store=lambda w: get_point(w).store,
        changed=changes("experiment_report"),
    output:
        "results/reports/{experiment}.html",
    log:
        "results/logs/report/{experiment}.log",
