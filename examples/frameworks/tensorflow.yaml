# Synchronous training on a chief and two workers, which find each other through TF_CONFIG.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tensorflow
spec:
  plugins:
    tensorflow: []
  policies:
    - events: [PodFailed, PodEvicted]
      action: RestartJob
  tasks:
    - name: chief
      replicas: 1
      template: &trainer
        spec:
          restartPolicy: Never
          containers:
            - name: trainer
              image: tensorflow/tensorflow:2.15.0
              command:
                - python
                - -c
                - |
                  import tensorflow as tf

                  strategy = tf.distribute.MultiWorkerMirroredStrategy()
                  with strategy.scope():
                      model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(32,))])
                      model.compile(optimizer="sgd", loss="mse")
                  inputs = tf.random.normal((12288, 32), seed=1)
                  data = tf.data.Dataset.from_tensor_slices((inputs, tf.reduce_sum(inputs, 1)))
                  model.fit(data.batch(192), epochs=5)
              resources:
                requests: {cpu: 1, memory: 2Gi}
    - name: worker
      replicas: 2
      template: *trainer
