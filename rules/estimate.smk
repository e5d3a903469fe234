localrules:
    bounds_table,


rule bounds:
    """Estimate every bound of one store, by the plug-in or corrected, with intervals and floors."""
    input:
        store=EXPERIMENT.bounded_store,
        recipe=recipe("bounds"),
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
        program=program("estimate_bounds.py"),
        position=EXPERIMENT.position,
        own=EXPERIMENT.own_bounds,
        code=code("estimate_bounds.py"),
    shell:
        "{params.program:q} --store {input.store:q} --position {params.position:q}"
        " --estimate {wildcards.estimate} --own {params.own:q}"
        " --table {output.table:q} --text {output.text:q} 2> {log:q}"


rule bounds_table:
    """Join an experiment's tables over n."""
    input:
        tables=EXPERIMENT.of_each_point(paths.POINT_TABLE),
        recipe=recipe("bounds_table"),
    output:
        report(paths.TABLE, "captions/bounds.rst", category="Tables"),
    log:
        paths.log("{estimate}_table/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("join_tables.py"),
        code=code("join_tables.py"),
    shell:
        "{params.program:q} --tables {input.tables:q} --output {output:q} 2> {log:q}"


rule diagnostics:
    """Estimate against the number of masks, and pair by pair, at an experiment's last point."""
    input:
        store=lambda wildcards: EXPERIMENT.last_point(wildcards).store,
        recipe=recipe("diagnostics"),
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
        program=program("estimate_diagnostics.py"),
        code=code("estimate_diagnostics.py"),
    shell:
        "{params.program:q} --store {input.store:q}"
        " --masks {output.masks:q} --pairs {output.pairs:q} 2> {log:q}"


rule leaks:
    """List the examples whose loss best reveals whether they were trained on."""
    input:
        stores=EXPERIMENT.bounded_stores,
        pools=EXPERIMENT.pool_files,
        recipe=recipe("leaks"),
    output:
        report(paths.LEAKS, "captions/leaks.rst", category="Tables"),
    log:
        paths.log("leaks/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(4000, per_input_mb=2),
    params:
        program=program("rank_leaks.py"),
        positions=EXPERIMENT.positions,
        code=code("rank_leaks.py"),
    shell:
        "{params.program:q} --stores {input.stores:q} --pools {input.pools:q}"
        " --positions {params.positions:q} --output {output:q} 2> {log:q}"


rule theory:
    """Compute a figure's numbers exactly, by enumeration, or by replacing one example."""
    input:
        recipe=recipe("theory"),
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
        program=program("compute_theory.py"),
        settings=lambda wildcards: as_json(PLAN.theory[wildcards.figure].settings),
        code=code("compute_theory.py"),
    shell:
        "{params.program:q} --study {wildcards.figure}"
        " --settings {params.settings:q} --output {output:q} 2> {log:q}"
