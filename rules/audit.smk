localrules:
    plan,
    provenance,
    graph,
    figure_graph,
    graph_picture,
    reproduced,


rule plan:
    """Print the runs done and left for each experiment, with a rough time."""
    log:
        "results/logs/plan.log",
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("show_plan.py"),
        points=planned_points,
    shell:
        "{params.program:q} --points {params.points:q} 2> {log:q}"


rule provenance:
    """Trace a figure to its settings, seeds, data, code, versions and devices."""
    input:
        files=multiext("figures/{figure}", ".csv", ".pdf", ".png", ".svg"),
        stores=lambda wildcards: [p.store for p in figure_points(wildcards)],
    output:
        report("figures/{figure}.provenance.json", "captions/provenance.rst", category="Provenance"),
    log:
        "results/logs/provenance/{figure}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("trace_figure.py"),
        about=about_figure,
        code=code("trace_figure.py"),
    shell:
        "{params.program:q} --about {params.about:q} --files {input.files:q}"
        " --stores {input.stores:q} --output {output:q} 2> {log:q}"


rule graph:
    """Write the rule graph or the job graph of all the figures. It asks this very Snakemake."""
    output:
        "figures/graphs/{kind,rules|jobs}.dot",
    log:
        "results/logs/graph/{kind}.log",
    conda:
        "../envs/graphviz.yaml"
    params:
        program=program("write_graph.py", sys.executable),
        target=graph_target,
        config=lambda wildcards: json.dumps(config),
        workflow=workflow_fingerprint,
    shell:
        "{params.program:q} --kind {wildcards.kind}"
        " --target {params.target:q} --config {params.config:q} --output {output:q} 2> {log:q}"


use rule graph as figure_graph with:
    output:
        "figures/graphs/{kind,rules|jobs}/{figure}.dot",
    log:
        "results/logs/graph/{kind}/{figure}.log",


rule graph_picture:
    """Lay a graph out. Needs Graphviz."""
    input:
        "figures/graphs/{graph}.dot",
    output:
        "figures/graphs/{graph}.{format,svg|pdf|png}",
    log:
        "results/logs/graph_picture/{graph}.{format}.log",
    conda:
        "../envs/graphviz.yaml"
    shell:
        "(command -v dot || ! echo 'error: install Graphviz, or ask for the .dot file') > {log:q}"
        " && dot -T{wildcards.format} {input:q} -o {output:q} 2> {log:q}"


rule reproduced:
    """Copy a file of the paper preset to where git keeps it."""
    input:
        reproduced_file,
    output:
        "results/reproduction/{file}",
    log:
        "results/logs/reproduced/{file}.log",
    conda:
        "../envs/analysis.yaml"
    shell:
        "cp {input:q} {output:q} 2> {log:q}"


rule reproduction:
    """The MNIST and Gaussian figures in results/reproduction, with their provenance."""
    input:
        # The figures themselves too, or a checkout's copies would count as up to date.
        expand("{folder}/{file}", folder=["figures", "results/reproduction"], file=REPRODUCED),
