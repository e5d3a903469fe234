localrules:
    study,
    trade_off,


rule study_row:
    """One store's errors, gap, bound to quote and, if it has scores, its audit."""
    input:
        store=paths.STORE,
        recipe=recipe("study_row"),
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
        program=program("summarise_store.py"),
        position=EXPERIMENT.position,
        code=code("summarise_store.py"),
    shell:
        "{params.program:q} --store {input.store:q} --position {params.position:q}"
        " --output {output:q} 2> {log:q}"


use rule bounds_table as study with:
    input:
        tables=EXPERIMENT.of_each_point(paths.STUDY_ROW),
        recipe=recipe("study"),
    output:
        report(paths.STUDY, "captions/study.rst", category="Tables"),
    log:
        paths.log("study/{experiment}"),


rule trade_off:
    """Take a trade-off's numbers from the rows of its stores."""
    input:
        rows=lambda wildcards: [point.file(paths.STUDY_ROW) for point in FIGURE.points(wildcards)],
        recipe=recipe("trade_off"),
    output:
        "figures/{figure}.csv",
    log:
        paths.log("trade_off/{figure}"),
    wildcard_constraints:
        figure=one_of(PLAN.trade_offs),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("select_trade_off.py"),
        labels=FIGURE.labels,
        trade_off=FIGURE.trade_off,
        code=code("select_trade_off.py"),
    shell:
        "{params.program:q} --rows {input.rows:q} --labels {params.labels:q}"
        " --trade-off {params.trade_off:q} --output {output:q} 2> {log:q}"


rule subgroups:
    """The errors, the gap and the bound for each class, or for each value of a column."""
    input:
        stores=EXPERIMENT.bounded_stores,
        data=EXPERIMENT.files_with_column,
        recipe=recipe("subgroups"),
    output:
        report(paths.SUBGROUPS, "captions/subgroups.rst", category="Tables"),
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
        program=program("estimate_subgroups.py"),
        positions=EXPERIMENT.positions,
        sources=EXPERIMENT.sources_of_column,
        code=code("estimate_subgroups.py"),
    shell:
        "{params.program:q} --stores {input.stores:q} --positions {params.positions:q}"
        " --sources {params.sources:q} --by={wildcards.by:q} --output {output:q} 2> {log:q}"
