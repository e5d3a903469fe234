localrules:
    bounds_table,


rule bounds:
    """Estimate every bound of one store, by the plug-in or corrected, with intervals and floors."""
    input:
        store=EXPERIMENT.bounded_store,
    output:
        table=paths.POINT_TABLE,
        text=paths.POINT_TEXT,
    log:
        paths.log("{estimate}/{experiment}/{point}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(2000, per_input_mb=100),
    params:
        job=job(
            "estimates.bounds",
            position=EXPERIMENT.position,
            estimate=wildcard("estimate"),
            own=CONFIG.bounds,
            own_code=EXPERIMENT.own_code,
        ),
    shell:
        RUN_JOB


rule curves:
    """Estimate only what a figure shows of some stores. Each own bound has jobs to itself."""
    input:
        stores=EXPERIMENT.stores_of_curves,
    output:
        paths.CURVES,
    log:
        paths.log("curves/{experiment}/{key}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(2000, per_input_mb=100),
    params:
        job=job("estimates.curves", wanted=EXPERIMENT.curves, own_code=EXPERIMENT.own_code),
    shell:
        RUN_JOB


rule bounds_table:
    """Join an experiment's tables over n."""
    input:
        tables=EXPERIMENT.of_each_point(paths.POINT_TABLE),
    output:
        report(paths.TABLE, "captions/bounds.rst", category=section("Tables")),
    log:
        paths.log("{estimate}_table/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tables.join"),
    shell:
        RUN_JOB


rule diagnostics:
    """Estimate against the number of masks, and pair by pair, at an experiment's last point."""
    input:
        store=EXPERIMENT.bounded_store,
    output:
        masks=paths.CONVERGENCE,
        pairs=paths.PAIRS,
    log:
        paths.log("diagnostics/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(2000, per_input_mb=100),
    params:
        job=job("estimates.diagnostics"),
    shell:
        RUN_JOB


rule leaks:
    """List the examples whose loss best reveals whether they were trained on."""
    input:
        stores=EXPERIMENT.bounded_stores,
        pools=EXPERIMENT.pool_files,
    output:
        report(paths.LEAKS, "captions/leaks.rst", category=section("Tables")),
    log:
        paths.log("leaks/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(4000, per_input_mb=2),
    params:
        job=job("estimates.leaks", positions=EXPERIMENT.positions),
    shell:
        RUN_JOB


rule theory:
    """Compute a figure's numbers exactly, by enumeration, or by replacing one example."""
    output:
        "figures/{figure}.csv",
    log:
        paths.log("theory/{figure}"),
    wildcard_constraints:
        figure=one_of(PLAN.theory),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=15),
        mem_mb=memory(2000),
    params:
        job=job(
            "estimates.theory",
            name=wildcard("figure"),
            settings=lambda wildcards: PLAN.theory[wildcards.figure].settings,
        ),
    shell:
        RUN_JOB
