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
  images:
    description: Images to replace, one OLD=NEW a line
    default: ""
  inputs:
    description: Inputs of the addons, one a line, as NAME=VALUE or the NAME of a variable in env
    default: ""
  start:
    description: Manual addons to start, one a line
    default: ""
  from:
    description: A finished node image to boot, with the addons applied on top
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
    description: A kind config file; by default the kind.yaml beside the addons file
    default: ""
  timeout:
    description: How long to wait for the addons
    default: 10m

outputs:
  image:
    description: The tag of the node image
    value: ${{ inputs.image }}
  reference:
    description: With push, the published image by its digest
    value: ${{ steps.run.outputs.reference }}
  cluster-name:
    description: The name of the cluster
    value: ${{ steps.run.outputs.name }}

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
        FROM: ${{ inputs.from }}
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
        if [[ $FROM && ($PUSH == true || $BUILD == false || $CLUSTER == false) ]]; then
          echo "::error title=nodeimg::The input from needs a cluster, and excludes push and build"
          exit 2
        fi
        # Of the tag, only a Kubernetes version changes what is downloaded.
        [[ $IMAGE =~ :v?(1\.[0-9]{2})[^/]*$ ]] || true
        key=$({
          printf '%s\n' "$ADDONS" "${BASH_REMATCH[1]-}" "$BASE" "$SET" "$FROM"
          (cd "$GITHUB_ACTION_PATH" && find nodeimg -name '*.py' | LC_ALL=C sort | xargs cat)
          for file in "$ADDONS" "$(dirname -- "$ADDONS")/addons.lock"; do
            if [[ -f $file ]]; then cat -- "$file"; fi
          done
        } | sha256sum)
        echo "cache-key=${key%% *}" >> "$GITHUB_OUTPUT"

    - name: Find Python
      id: python
      uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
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
          # Outside GitHub's own runners, this Python finds its library only through the variable.
          libraries=$(dirname "$(dirname "$PYTHON")")/lib
          export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
          "$PYTHON" -m venv "$home/venv"
          "$home/venv/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
          # Only nodeimg goes on PATH: the job keeps its own python and pip.
          mkdir -p "$home/bin"
          # shellcheck disable=SC2016
          printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec %q "$@"\n' \
            "$libraries" "$home/venv/bin/nodeimg" > "$home/bin/nodeimg"
          chmod +x "$home/bin/nodeimg"
        fi
        echo "$home/bin" >> "$GITHUB_PATH"

    - name: Restore the cache
      id: cache
      if: inputs.build == 'true' && inputs.cache == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/nodeimg/cache
        key: nodeimg-${{ runner.os }}-${{ runner.arch }}-${{ steps.inputs.outputs.cache-key }}
        restore-keys: nodeimg-${{ runner.os }}-${{ runner.arch }}-

    - name: Run nodeimg
      id: run
      shell: bash
      env:
        NODEIMG_ADDONS: ${{ inputs.addons }}
        NODEIMG_IMAGE: ${{ inputs.image }}
        NODEIMG_BASE: ${{ inputs.base }}
        NODEIMG_SET: ${{ inputs.set }}
        NODEIMG_IMAGES: ${{ inputs.images }}
        NODEIMG_INPUTS: ${{ inputs.inputs }}
        NODEIMG_START: ${{ inputs.start }}
        NODEIMG_FROM: ${{ inputs.from }}
        NODEIMG_LOCKED: ${{ inputs.locked }}
        NODEIMG_BUILD: ${{ inputs.build }}
        NODEIMG_PUSH: ${{ inputs.push }}
        NODEIMG_CLUSTER: ${{ inputs.cluster }}
        NODEIMG_NAME: ${{ inputs.cluster-name }}
        NODEIMG_CONFIG: ${{ inputs.kind-config }}
        NODEIMG_TIMEOUT: ${{ inputs.timeout }}
        NODEIMG_CACHE_DIR: ${{ runner.temp }}/nodeimg/cache
      run: |
        # add OPTION LINES: gives the option once for each line that is not empty.
        add() {
          while IFS= read -r line; do
            if [[ $line ]]; then options+=("$1=$line"); fi
          done <<< "$2"
        }
        options=("--addons=$NODEIMG_ADDONS")
        add --base "$NODEIMG_BASE"
        add --set "$NODEIMG_SET"
        add --image "$NODEIMG_IMAGES"
        add --from "$NODEIMG_FROM"
        if [[ -z $NODEIMG_FROM ]]; then add --tag "$NODEIMG_IMAGE"; fi
        if [[ $NODEIMG_LOCKED == true ]]; then options+=(--locked); fi

        published=
        if [[ $NODEIMG_BUILD == false ]]; then
          published=$NODEIMG_IMAGE
        elif [[ $NODEIMG_PUSH == true ]]; then
          # By its digest, since the engine may hold an older image under the tag.
          published=$(nodeimg build --push "${options[@]}")
          echo "reference=$published" >> "$GITHUB_OUTPUT"
        elif [[ $NODEIMG_CLUSTER == false ]]; then
          nodeimg build "${options[@]}"
        fi

        if [[ $NODEIMG_CLUSTER == true ]]; then
          if [[ $published ]]; then
            nothing=$(mktemp -d "$RUNNER_TEMP/nodeimg.XXXXXX")/addons.yaml
            echo 'addons: []' > "$nothing"
            options=("--addons=$nothing" "--from=$published")
            beside=$(dirname -- "$NODEIMG_ADDONS")/kind.yaml
            if [[ -z $NODEIMG_CONFIG && -f $beside ]]; then add --config "$beside"; fi
          fi
          add --name "$NODEIMG_NAME"
          add --config "$NODEIMG_CONFIG"
          add --input "$NODEIMG_INPUTS"
          add --with "$NODEIMG_START"
          result=$(nodeimg up --json "--timeout=$NODEIMG_TIMEOUT" "${options[@]}")
          [[ $result =~ \"cluster\":\ \"([^\"]+) ]]
          echo "name=${BASH_REMATCH[1]}" >> "$GITHUB_OUTPUT"
        fi
        # Each saved cache starts from an older one, and would otherwise only grow.
        nodeimg cache prune --older-than=7d

    - name: Save the cache
      if: steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/nodeimg/cache
        key: ${{ steps.cache.outputs.cache-primary-key }}
