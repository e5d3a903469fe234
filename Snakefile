from snakemake.utils import min_version

min_version("9.27")


# Anchored to this file, so that --directory and --configfile keep the defaults.
configfile: workflow.current_basedir.join("config/config.yaml").get_path_or_uri(secret_free=True)


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/train.smk"
