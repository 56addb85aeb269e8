# Written by hack/render_manifests.py from the Helm chart. Do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: compliance-operator
  namespace: compliance-operator-system
  labels:
    app.kubernetes.io/name: compliance-operator
    app.kubernetes.io/instance: compliance-operator
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: controller-manager
spec:
  replicas: 1
  revisionHistoryLimit: 10
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: compliance-operator
      app.kubernetes.io/instance: compliance-operator
      app.kubernetes.io/component: controller-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller-manager
        app.kubernetes.io/instance: compliance-operator
        app.kubernetes.io/name: compliance-operator
      annotations:
        kubectl.kubernetes.io/default-container: manager
    spec:
      serviceAccountName: compliance-operator
      automountServiceAccountToken: true
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: compliance-operator
            app.kubernetes.io/instance: compliance-operator
            app.kubernetes.io/component: controller-manager
      terminationGracePeriodSeconds: 10
      containers:
      - name: manager
        image: registry.example.com/compliance-operator:latest
        imagePullPolicy: Always
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        command:
        - /compliance-operator
        args:
        - manager
        - --leader-elect
        - --max-concurrent-reconciles=1
        - --singleton-scope=cluster
        - --operator-config-name=compliance-operator-config-1ba3e379a8
        - --namespace=compliance-operator-system
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --log-format=console
        - --log-level=info
        - --signing-key-file=/etc/compliance-operator/signing-key/private.pem
        - --public-key-file=/etc/compliance-operator/public-key/public.pem
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: HELM_RELEASE
          value: compliance-operator
        ports:
        - name: metrics
          containerPort: 8080
          protocol: TCP
        - name: health
          containerPort: 8081
          protocol: TCP
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 90
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 10
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            cpu: 1000m
            memory: 1024Mi
          requests:
            cpu: 250m
            memory: 256Mi
        volumeMounts:
        - name: tmp
          mountPath: /tmp
        - name: signing-key
          mountPath: /etc/compliance-operator/signing-key
          readOnly: true
        - name: public-key
          mountPath: /etc/compliance-operator/public-key
          readOnly: true
      volumes:
      - name: tmp
        emptyDir: {}
      - name: signing-key
        secret:
          secretName: compliance-operator-signing-key
          optional: true
          defaultMode: 288
          items:
          - key: private.pem
            path: private.pem
      - name: public-key
        configMap:
          name: compliance-operator-signing-public-key
          optional: true
          items:
          - key: public.pem
            path: public.pem
