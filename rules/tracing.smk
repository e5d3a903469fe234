localrules:
    plan,
    plan_own,
    provenance,
    graph,
    figure_graph,
    graph_picture,
    reproduced,


rule plan:
    """Print the runs done and left for each experiment, with a rough time, and unused runs."""
    log:
        paths.log("plan"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("show_plan.py"),
        status=lambda wildcards: FIGURE.status(own_only=False),
    shell:
        "{params.program:q} --status {params.status:q} 2> {log:q}"


use rule plan as plan_own with:
    params:
        program=program("show_plan.py"),
        status=lambda wildcards: FIGURE.status(own_only=True),


rule provenance:
    """Trace a figure to its settings, seeds, data, code, versions and devices."""
    input:
        files=multiext("figures/{figure}", ".csv", ".pdf", ".png", ".svg"),
        stores=lambda wildcards: [point.store for point in FIGURE.points(wildcards)],
        recipe=recipe("provenance"),
    output:
        report("figures/{figure}.provenance.json", "captions/provenance.rst", category="Provenance"),
    log:
        paths.log("provenance/{figure}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("trace_figure.py"),
        origin=FIGURE.origin,
        code=code("trace_figure.py"),
    shell:
        "{params.program:q} --origin {params.origin:q} --files {input.files:q}"
        " --stores {input.stores:q} --output {output:q} 2> {log:q}"


rule graph:
    """Write the rule graph or the job graph of all the figures. It asks this very Snakemake."""
    input:
        recipe=recipe("graph"),
    output:
        "figures/graphs/{kind,rules|jobs}.dot",
    log:
        paths.log("graph/{kind}"),
    conda:
        "../envs/graphviz.yaml"
    params:
        program=program("write_graph.py", sys.executable),
        target=FIGURE.graph_target,
        config=lambda wildcards: as_json(config),
        workflow=FIGURE.workflow_fingerprint,
    shell:
        "{params.program:q} --kind {wildcards.kind}"
        " --target {params.target:q} --config {params.config:q} --output {output:q} 2> {log:q}"


use rule graph as figure_graph with:
    input:
        recipe=recipe("figure_graph"),
    output:
        "figures/graphs/{kind,rules|jobs}/{figure}.dot",
    log:
        paths.log("graph/{kind}/{figure}"),


rule graph_picture:
    """Lay a graph out. Needs Graphviz."""
    input:
        graph="figures/graphs/{graph}.dot",
        recipe=recipe("graph_picture"),
    output:
        "figures/graphs/{graph}.{format,svg|pdf|png}",
    log:
        paths.log("graph_picture/{graph}.{format}"),
    conda:
        "../envs/graphviz.yaml"
    params:
        program=program("lay_out_graph.py", sys.executable),
    shell:
        "{params.program:q} --graph {input.graph:q} --output {output:q} 2> {log:q}"


rule reproduced:
    """Copy a file of the paper preset to where git keeps it."""
    input:
        source=FIGURE.reproduced_file,
        recipe=recipe("reproduced"),
    output:
        paths.REPRODUCED,
    log:
        paths.log("reproduced/{file}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("copy_file.py"),
    shell:
        "{params.program:q} --source {input.source:q} --output {output:q} 2> {log:q}"


rule reproduction:
    """The MNIST and Gaussian figures in results/reproduction, with provenance and MNIST's stores."""
    input:
        expand(paths.REPRODUCED, file=PLAN.reproduced_files),
        # The originals too, or a checkout's copies would count as up to date.
        list(PLAN.reproduced_files.values()),


rule stored_figures:
    """Every figure whose stores exist already."""
    input:
        lambda wildcards: expand("figures/{figure}.pdf", figure=PLAN.stored_figures),
