# Makes a Ray cluster, trains on all its GPUs, and removes it. For KubeRay 1.6 or later.
# First push the CUDA image of docker/Dockerfile and name it below, and make a ReadWriteMany
# volume claim called hgnn-dist. Then: kubectl apply -f launch/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hgnn-dist
spec:
  entrypoint: >-
    hgnn-dist train configs/sir_nc.yaml cluster.workers=all cluster.device=cuda
    output.dir=/shared/runs/first train.resume=true
  backoffLimit: 2 # each retry gets a new cluster, and continues the run
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # keeps workers off the head
      template:
        spec:
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
          containers:
            - name: head
              image: &image hgnn-dist:cuda
              env: &env
                - name: HGNN_DIST_CACHE
                  value: /shared/cache
                - name: HGNN_DIST_DATA
                  value: /shared/data
                - name: RAY_JOB_STOP_WAIT_TIME_S # time for a checkpoint
                  value: "300"
              resources:
                limits: # the head holds the whole graph while it partitions
                  cpu: "4"
                  memory: 16Gi
              volumeMounts: &mounts
                - name: shared
                  mountPath: /shared
          volumes: &volumes
            - name: shared
              persistentVolumeClaim:
                claimName: hgnn-dist
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: *image
                env: *env
                resources:
                  limits:
                    cpu: "4"
                    memory: 16Gi
                    nvidia.com/gpu: "1"
                volumeMounts: *mounts
            volumes: *volumes
