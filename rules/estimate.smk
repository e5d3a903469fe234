rule bounds:
    """Estimate every bound of one store, by the plug-in or corrected, with intervals and floors."""
    input:
        store=lambda w: get_point(w).bounded_store,
        changed=changes("bounds"),
    output:
        table="results/{estimate}/{experiment}/{point}.csv",
        text="results/{estimate}/{experiment}/{point}.txt",
    log:
        "results/logs/{estimate}/{experiment}/{point}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=2000, per_input_mb=100),
    params:
        *code("jobs/estimates.py"),
        position=lambda w: get_point(w).position,
        code=lambda w: lookups.shown_bounds(CONFIG.bounds),
        run=runner("bounds", own=CONFIG.bounds, own_code=lookups.bounds_code(CONFIG.bounds)),
    shell:
        "{params.run:q} jobs/estimates.py:bounds --store {input.store:q}"
        " --estimate {wildcards.estimate} --output {output.table} --text {output.text} 2> {log}"


rule curves:
    """Estimate only what a figure shows of some stores. The key stands for the list of that."""
    input:
        stores=lambda w: [
            PLAN.point(w.experiment, name).bounded_store for name in PLAN.curves(w.key).points
        ],
        changed=changes("curves"),
    output:
        "results/curves/{experiment}/{key}.csv",
    log:
        "results/logs/curves/{experiment}/{key}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=2000, per_input_mb=100),
    params:
        *code("jobs/estimates.py"),
        code=lambda w: lookups.shown_bounds(PLAN.curves(w.key).own),
        run=runner(
            "curves",
            wanted=lambda w: PLAN.curves(w.key),
            own_code=lambda w: lookups.bounds_code(PLAN.curves(w.key).own),
        ),
    shell:
        "{params.run:q} jobs/estimates.py:curves --stores {input.stores:q} --output {output} 2> {log}"


rule bounds_table:
    """Join an experiment's tables over n."""
    input:
        tables=for_each_point("results/{estimate}/{experiment}/{point}.csv"),
        changed=changes("bounds_table"),
    output:
        report("results/{estimate}/{experiment}.csv", "captions/bounds.rst", section("Tables")),
    log:
        "results/logs/{estimate}_table/{experiment}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/tables.py"),
        run=runner("bounds_table"),
    shell:
        "{params.run:q} jobs/tables.py:join --tables {input.tables} --output {output} 2> {log}"


rule diagnostics:
    """Estimate against the number of masks, and pair by pair, at an experiment's last point."""
    input:
        store=lambda w: get_point(w).bounded_store,
        changed=changes("diagnostics"),
    output:
        masks="results/diagnostics/{experiment}/masks.csv",
        pairs="results/diagnostics/{experiment}/pairs.csv",
    log:
        "results/logs/diagnostics/{experiment}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=2000, per_input_mb=100),
    params:
        *code("jobs/estimates.py"),
        run=runner("diagnostics"),
    shell:
        "{params.run:q} jobs/estimates.py:diagnostics --store {input.store:q}"
        " --output {output.masks} --pairs {output.pairs} 2> {log}"


rule leaks:
    """List the examples whose loss best reveals whether they were trained on."""
    input:
        stores=lambda w: [point.bounded_store for point in get_points(w)],
        pools=lambda w: [file for point in get_points(w) for file in point.pool_files],
        changed=changes("leaks"),
    output:
        report("results/leaks/{experiment}.csv", "captions/leaks.rst", section("Tables")),
    log:
        "results/logs/leaks/{experiment}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=4000, per_input_mb=2),
    params:
        *code("jobs/estimates.py"),
        positions=inert(lambda w: [point.position for point in get_points(w)]),
        run=runner("leaks"),
    shell:
        "{params.run:q} jobs/estimates.py:leaks --stores {input.stores:q} --pools {input.pools}"
        " --output {output} 2> {log}"


rule theory:
    """Compute a figure's numbers exactly, by enumeration, or by replacing one example."""
    input:
        changed=changes("theory"),
    output:
        "figures/{figure}.csv",
    log:
        "results/logs/theory/{figure}.log",
    wildcard_constraints:
        figure=one_of(PLAN.theory),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=15, mem_mb=2000),
    params:
        *code("jobs/estimates.py"),
        settings=lambda w: get_figure(w).settings,
        run=runner("theory"),
    shell:
        "{params.run:q} jobs/estimates.py:theory --name {wildcards.figure} --output {output} 2> {log}"
