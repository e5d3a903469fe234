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
        job=job("tracing.plan", points=FIGURE.planned_runs, used_folders=FIGURE.used_folders),
    shell:
        RUN_JOB


use rule plan as plan_own with:
    params:
        job=job("tracing.plan", points=FIGURE.own_planned_runs, used_folders=FIGURE.used_folders),


rule provenance:
    """Trace a figure to its settings, seeds, data, code, versions and devices."""
    input:
        files=multiext("figures/{figure}", ".csv", ".pdf", ".png", ".svg"),
        stores=lambda wildcards: [point.store for point in FIGURE.points(wildcards)],
    output:
        report(
            "figures/{figure}.provenance.json",
            "captions/provenance.rst",
            category=section("Provenance"),
        ),
    log:
        paths.log("provenance/{figure}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tracing.provenance", origin=FIGURE.origin, runs=FIGURE.run_folders),
    shell:
        RUN_JOB


rule graph:
    """Write the rule graph or the job graph of all the figures. It asks this very Snakemake."""
    output:
        "figures/graphs/{kind,rules|jobs}.dot",
    log:
        paths.log("graph/{kind}"),
    conda:
        "../envs/graphviz.yaml"
    params:
        job=job(
            "tracing.graph",
            python=sys.executable,
            watch=FIGURE.workflow_fingerprint,
            kind=wildcard("kind"),
            target=FIGURE.graph_target,
            config=INVOCATION.config,
        ),
    shell:
        RUN_JOB


use rule graph as figure_graph with:
    output:
        "figures/graphs/{kind,rules|jobs}/{figure}.dot",
    log:
        paths.log("graph/{kind}/{figure}"),


rule graph_picture:
    """Lay a graph out. Needs Graphviz."""
    input:
        graph="figures/graphs/{graph}.dot",
    output:
        "figures/graphs/{graph}.{format,svg|pdf|png}",
    log:
        paths.log("graph_picture/{graph}.{format}"),
    conda:
        "../envs/graphviz.yaml"
    params:
        job=job("tracing.graph_picture", python=sys.executable),
    shell:
        RUN_JOB


rule reproduced:
    """Copy a file of the paper preset to where git keeps it."""
    input:
        source=FIGURE.reproduced_file,
    output:
        paths.REPRODUCED,
    log:
        paths.log("reproduced/{file}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tracing.copy"),
    shell:
        RUN_JOB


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
