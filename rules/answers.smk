localrules:
    study,
    trade_off,


rule study_row:
    """One store's errors, gap, bound to quote and, if it has scores, its audit."""
    input:
        store=EXPERIMENT.store,
    output:
        paths.STUDY_ROW,
    log:
        paths.log("study_row/{experiment}/{point}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(2000, per_input_mb=100),
    params:
        job=job("estimates.study_row", position=EXPERIMENT.position),
    shell:
        RUN_JOB


use rule bounds_table as study with:
    input:
        tables=EXPERIMENT.of_each_point(paths.STUDY_ROW),
    output:
        report(paths.STUDY, "captions/study.rst", category=section("Tables")),
    log:
        paths.log("study/{experiment}"),


rule trade_off:
    """Take a trade-off's numbers from the rows of its stores."""
    input:
        rows=lambda wildcards: [point.file(paths.STUDY_ROW) for point in FIGURE.points(wildcards)],
    output:
        "figures/{figure}.csv",
    log:
        paths.log("trade_off/{figure}"),
    wildcard_constraints:
        figure=one_of(PLAN.trade_offs),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tables.trade_off", labels=FIGURE.labels, columns=FIGURE.trade_off),
    shell:
        RUN_JOB


rule subgroups:
    """The errors, the gap and the bound for each class, or for each value of a column."""
    input:
        EXPERIMENT.files_with_column,
        stores=EXPERIMENT.bounded_stores,
    output:
        report(paths.SUBGROUPS, "captions/subgroups.rst", category=section("Tables")),
    log:
        paths.log("subgroups/{experiment}/{by}"),
    wildcard_constraints:
        by="[^/]+",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=60),
        mem_mb=memory(4000, per_input_mb=20),
    params:
        job=job(
            "estimates.subgroups",
            positions=EXPERIMENT.positions,
            sources=EXPERIMENT.sources_of_column,
            by=wildcard("by"),
        ),
    shell:
        RUN_JOB


rule point_report:
    """One page to hand over: a store's errors, its guarantee and what an attacker can learn."""
    input:
        ROOT / "scripts/fcmi/answers/report.html",
        store=EXPERIMENT.store,
    output:
        paths.POINT_REPORT,
    log:
        paths.log("report/{experiment}/{point}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=60),
        mem_mb=memory(4000, per_input_mb=100),
    params:
        job=job("report.page", title=EXPERIMENT.title),
    shell:
        RUN_JOB


use rule point_report as experiment_report with:
    output:
        paths.REPORT,
    log:
        paths.log("report/{experiment}"),
