usage:
  mandatory-flags:
    desc: "`--config preset=paper` runs the published protocols; the default is a quick preset."
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
