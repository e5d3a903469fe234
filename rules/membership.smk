localrules:
    audit_table,
    roc_series,
    roc_figure,


rule audit:
    """Attack one store's runs, to tell which examples each was trained on."""
    input:
        store=EXPERIMENT.scored_store,
    output:
        row=paths.AUDIT_ROW,
        text=paths.AUDIT_TEXT,
        roc=paths.AUDIT_ROC,
    log:
        paths.log("audit/{experiment}/{point}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(3000, per_input_mb=20),
    params:
        job=job("estimates.audit", position=EXPERIMENT.position),
    shell:
        RUN_JOB


rule audit_examples:
    """Each example's risk, with its place in the data. Only this part of an audit needs the data."""
    input:
        store=EXPERIMENT.scored_store,
        pool=EXPERIMENT.pool_files,
    output:
        paths.AUDIT_EXAMPLES,
    log:
        paths.log("audit_examples/{experiment}/{point}"),
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30),
        mem_mb=memory(3000, per_input_mb=20),
    params:
        job=job("estimates.audit_examples"),
    shell:
        RUN_JOB


use rule bounds_table as audit_table with:
    input:
        tables=EXPERIMENT.of_each_point(paths.AUDIT_ROW),
    output:
        report(paths.AUDIT, "captions/audit.rst", category=section("Tables")),
    log:
        paths.log("audit_table/{experiment}"),


use rule bounds_table as roc_series with:
    input:
        tables=EXPERIMENT.of_each_point(paths.AUDIT_ROC),
    output:
        "figures/roc/{experiment}.csv",
    log:
        paths.log("roc_series/{experiment}"),


rule roc_figure:
    """Draw the attack's ROC curve for each store of an experiment."""
    input:
        "figures/roc/{experiment}.csv",
        curves=EXPERIMENT.of_each_point(paths.AUDIT_ROC),
    output:
        report("figures/roc/{experiment}.png", "captions/roc.rst", category=section("Figures")),
        multiext("figures/roc/{experiment}", ".pdf", ".svg"),
    log:
        paths.log("roc_figure/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("figures.roc", names=EXPERIMENT.point_names, layout=EXPERIMENT.roc_layout),
    shell:
        RUN_JOB
