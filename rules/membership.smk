localrules:
    audit_table,
    roc_series,
    roc_figure,


rule audit:
    """Attack one store's runs, to tell which examples each was trained on."""
    input:
        store=paths.STORE,
        recipe=recipe("audit"),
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
        program=program("audit_store.py"),
        position=EXPERIMENT.position,
        code=code("audit_store.py"),
    shell:
        "{params.program:q} --store {input.store:q} --position {params.position:q}"
        " --row {output.row:q} --text {output.text:q} --roc {output.roc:q} 2> {log:q}"


rule audit_examples:
    """Each example's risk, with its place in the data. Only this part of an audit needs the data."""
    input:
        store=paths.STORE,
        pool=lambda wildcards: EXPERIMENT.point(wildcards).variant.pool_files(),
        recipe=recipe("audit_examples"),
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
        program=program("audit_examples.py"),
        code=code("audit_examples.py"),
    shell:
        "{params.program:q} --store {input.store:q} --pool {input.pool:q}"
        " --output {output:q} 2> {log:q}"


use rule bounds_table as audit_table with:
    input:
        tables=EXPERIMENT.of_each_point(paths.AUDIT_ROW),
        recipe=recipe("audit_table"),
    output:
        report(paths.AUDIT, "captions/audit.rst", category="Tables"),
    log:
        paths.log("audit_table/{experiment}"),


use rule bounds_table as roc_series with:
    input:
        tables=EXPERIMENT.of_each_point(paths.AUDIT_ROC),
        recipe=recipe("roc_series"),
    output:
        "figures/roc/{experiment}.csv",
    log:
        paths.log("roc_series/{experiment}"),


rule roc_figure:
    """Draw the attack's ROC curve for each store of an experiment."""
    input:
        curves=EXPERIMENT.of_each_point(paths.AUDIT_ROC),
        numbers="figures/roc/{experiment}.csv",
        recipe=recipe("roc_figure"),
    output:
        report("figures/roc/{experiment}.png", "captions/roc.rst", category="Figures"),
        multiext("figures/roc/{experiment}", ".pdf", ".svg"),
    log:
        paths.log("roc_figure/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("draw_roc.py"),
        names=EXPERIMENT.point_names,
        layout=EXPERIMENT.roc_layout,
        code=code("draw_roc.py"),
    shell:
        "{params.program:q} --curves {input.curves:q} --names {params.names:q}"
        " --layout {params.layout:q} --output {output:q} 2> {log:q}"
