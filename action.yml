name: nodeimg
description: Build a kind node image with addons baked in, create a cluster and wait for them
branding:
  icon: box
  color: blue

inputs:
  addons:
    description: The file that lists the addons
    default: addons.yaml
  image:
    description: The tag of the node image
    default: nodeimg/node:ci
  base:
    description: The node image to build on, such as kindest/node:v1.34
    default: ""
  set:
    description: Values for variables, one NAME=VALUE a line
    default: ""
  locked:
    description: Whether to fail rather than change addons.lock
    default: "false"
  build:
    description: With false, image is one that was published earlier
    default: "true"
  push:
    description: Whether to publish the image to its registry
    default: "false"
  cache:
    description: Whether to keep downloads and layers in the Actions cache
    default: "true"
  cluster:
    description: Whether to create a cluster and wait for its addons
    default: "true"
  cluster-name:
    description: The cluster's name; by default that of the kind config, else kind
    default: ""
  kind-config:
    description: A kind config file
    default: ""
  timeout:
    description: How long to wait for the addons
    default: 10m

outputs:
  image:
    description: The tag of the node image
    value: ${{ inputs.image }}
  cluster-name:
    description: The name of the cluster that was created
    value: ${{ steps.cluster.outputs.name }}

runs:
  using: composite
  steps:
    - name: Check the inputs
      id: inputs
      shell: bash
      env:
        ADDONS: ${{ inputs.addons }}
        IMAGE: ${{ inputs.image }}
        BASE: ${{ inputs.base }}
        SET: ${{ inputs.set }}
        LOCKED: ${{ inputs.locked }}
        BUILD: ${{ inputs.build }}
        PUSH: ${{ inputs.push }}
        CACHE: ${{ inputs.cache }}
        CLUSTER: ${{ inputs.cluster }}
      run: |
        for name in LOCKED BUILD PUSH CACHE CLUSTER; do
          if [[ ${!name} != true && ${!name} != false ]]; then
            echo "::error title=nodeimg::The input ${name,,} must be true or false"
            exit 2
          fi
        done
        if [[ $CLUSTER == true ]] && ! command -v kind > /dev/null; then
          echo "::error title=nodeimg::kind is not on PATH: install it in an earlier step"
          exit 3
        fi
        key=$({
          printf '%s\n' "$ADDONS" "$IMAGE" "$BASE" "$SET"
          for file in "$ADDONS" "$(dirname -- "$ADDONS")/addons.lock"; do
            if [[ -f $file ]]; then cat -- "$file"; fi
          done
        } | sha256sum)
        echo "cache-key=${key%% *}" >> "$GITHUB_OUTPUT"

    - name: Find Python
      id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install nodeimg
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home=$RUNNER_TEMP/nodeimg
        if [[ ! -x $home/bin/nodeimg ]]; then
          "$PYTHON" -m venv "$home/venv"
          "$home/venv/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
          # Only nodeimg goes on PATH: the job keeps its own python and pip.
          mkdir -p "$home/bin"
          ln -s "$home/venv/bin/nodeimg" "$home/bin/nodeimg"
        fi
        echo "$home/bin" >> "$GITHUB_PATH"

    - name: Restore the cache
      id: cache
      if: inputs.build == 'true' && inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/nodeimg/cache
        key: nodeimg-${{ runner.os }}-${{ runner.arch }}-${{ steps.inputs.outputs.cache-key }}
        restore-keys: nodeimg-${{ runner.os }}-${{ runner.arch }}-

    - name: Build the node image
      if: inputs.build == 'true'
      shell: bash
      env:
        ADDONS: ${{ inputs.addons }}
        IMAGE: ${{ inputs.image }}
        BASE: ${{ inputs.base }}
        SET: ${{ inputs.set }}
        LOCKED: ${{ inputs.locked }}
        PUSH: ${{ inputs.push }}
        NODEIMG_CACHE_DIR: ${{ runner.temp }}/nodeimg/cache
      run: |
        options=("--addons=$ADDONS" "--tag=$IMAGE")
        if [[ $BASE ]]; then options+=("--base=$BASE"); fi
        if [[ $LOCKED == true ]]; then options+=(--locked); fi
        if [[ $PUSH == true ]]; then options+=(--push); fi
        while IFS= read -r line; do
          if [[ $line ]]; then options+=("--set=$line"); fi
        done <<< "$SET"
        nodeimg build "${options[@]}"
        # Each saved cache starts from an older one, and would otherwise only grow.
        nodeimg cache prune --older-than=7d

    - name: Save the cache
      if: steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/nodeimg/cache
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Create the cluster and wait for its addons
      id: cluster
      if: inputs.cluster == 'true'
      shell: bash
      env:
        IMAGE: ${{ inputs.image }}
        NAME: ${{ inputs.cluster-name }}
        CONFIG: ${{ inputs.kind-config }}
        TIMEOUT: ${{ inputs.timeout }}
      run: |
        options=("--image=$IMAGE")
        if [[ $NAME ]]; then options+=("--name=$NAME"); fi
        if [[ $CONFIG ]]; then options+=("--config=$CONFIG"); fi
        before=$(kind get clusters --quiet)
        kind create cluster "${options[@]}"
        # The name may have come from the kind config or from KIND_CLUSTER_NAME.
        name=${NAME:-$(kind get clusters | grep -vxF -e "$before")}
        echo "name=$name" >> "$GITHUB_OUTPUT"
        nodeimg wait "--name=$name" "--timeout=$TIMEOUT"
