package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.lifecycle.RecoveryDriver;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.metrics.ReplicaMetrics;
import dev.tagma.internal.metrics.TimedUsig;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ProtocolLoader;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.env.ExecutionEnvironment;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.env.RecoveryStatus;
import dev.tagma.internal.replica.env.ReplicaStorage;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.env.Supervisor;
import dev.tagma.internal.replica.env.VouchingThresholds;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.replica.time.SteadyClock;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.ReplyMarkFile;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.service.ServiceSource;
import dev.tagma.internal.stage.CallTimeoutEnforcer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.StageExecutor;
import dev.tagma.internal.stage.ThreadWorkers;
import dev.tagma.internal.store.rocks.DamagedRocksCopy;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.UsigCertificateChecker;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The mode of a replica that is a member in the current epoch. It runs a {@link Replica} on real
 * threads, with its port, its log and its store.
 */
final class MemberMode extends ReplicaMode implements Supervisor {

  private static final Logger LOG = LoggerFactory.getLogger(MemberMode.class);

  private final ServiceSource services;
  private final ReplicaMetrics metrics;
  private final SteadyClock steadyClock;
  private final Consumer<EpochChain> onLaterEpochs;

  private final RecoveryDriver recoveryDriver;

  /** Starts a key renewal with fresh keys. It is null until this mode is open. */
  private @Nullable Consumer<KeyFolder> keyRenewal;

  MemberMode(
      ReplicaFolder folder,
      ServiceSource services,
      ReplicaMetrics metrics,
      SteadyClock steadyClock,
      RecoveryDriver recoveryDriver,
      Consumer<EpochChain> onLaterEpochs,
      Consumer<Throwable> onFailure) {
    super(folder, onFailure);
    this.services = services;
    this.metrics = metrics;
    this.steadyClock = steadyClock;
    this.recoveryDriver = recoveryDriver;
    this.onLaterEpochs = onLaterEpochs;
  }

  /**
   * Opens the replica, and returns it once it listens.
   *
   * @param stopToRecover is run when a recovery is due and the replica may stop for it
   */
  Replica open(StoreHolder store, Runnable stopToRecover) throws IOException {
    ClusterConfig cluster = folder.cluster();
    KeyFolder keys = new KeyFolder(folder.path());
    Keyring keyring = keys.keyring(cluster, folder.id());
    TlsKey tls = keys.tls(cluster, folder.id());
    Service service = services.serviceFor(folder);
    if (!Files.isDirectory(folder.log())) {
      throw Log.lost("the log in " + folder.log() + " is missing");
    }
    int cores = Runtime.getRuntime().availableProcessors();
    String threadPrefix = "tagma-" + folder.id().index();
    CallTimeoutEnforcer callTimer = own(
        new CallTimeoutEnforcer(threadPrefix, stackBytes(), metrics::onAbandonedCalls, this::fail));
    Environment environment = new Environment(
        new StageContext(Clock.SYSTEM, this::newMonitoredStage, metrics),
        Math.max(1, Math.min(cores / 2, 8)),
        new OrderingEnvironment(
            new BatchClock(steadyClock, cluster),
            folder.settings().timeoutMillis(),
            certified -> new TimedUsig(openUsig(certified), metrics),
            () -> KeyFolder.random(Batch.SEED_BYTES),
            VouchingThresholds.DEFAULT),
        new ExecutionEnvironment(
            own(new ThreadWorkers(
                threadPrefix + "-work", folder.settings().workers(), stackBytes())),
            callTimer,
            new ReplyMarkFile(
                folder.data().resolve("replied"), folder.logSettings().boot()),
            this::usigState),
        new ReplicaStorage(
            new FileDisk(folder.log(), metrics::onSync),
            folder.logSettings(),
            store.lendTo(this),
            Optional.of(folder.damagedState())
                .filter(Files::isDirectory)
                .map(path -> own(new DamagedRocksCopy(path))),
            folder.scrubSettings()),
        this);
    metrics.onMemberStarted(cluster, this::usigState);
    own(metrics::onMemberStopped);
    Replica replica = Replica.open(
        folder.epochs(),
        folder.id(),
        keyring,
        ProtocolLoader.find(cluster.protocol()),
        service,
        environment);
    own(() -> replica.close(!hasFailed()));
    startStages(callTimer::shortenLimitsForShutdown);

    Transport transport = own(new Transport(
        folder.epochs(),
        folder.id(),
        tls,
        EventLoopLease.exclusive(Math.max(1, Math.min(cores / 4, 4))),
        onLaterEpochs));
    listen(transport, replica.receiver());
    transport.dial(replica.receiver());
    transport.repeat(Protocol.TICK_MILLIS, replica::tick);
    long maxWaitMillis = folder.settings().recoveryWaitSeconds() * 1000L;
    transport.repeat(
        RecoveryDriver.POLL_MILLIS,
        () -> recoveryDriver.poll(replica, maxWaitMillis, stopToRecover));
    keyRenewal = fresh ->
        replica.renewKeys(fresh.publicKeys(), transport.rekeyClient(folder.id(), fresh.tls()));
    logOpened();
    return replica;
  }

  /** Has the open replica ask for an epoch that names fresh keys. */
  void renewKeys(KeyFolder fresh) {
    requireNonNull(keyRenewal).accept(fresh);
  }

  @Override
  public RecoveryStatus recovery() {
    return recoveryDriver;
  }

  @Override
  public void onEpochCertificate(EpochCertificate certificate) {
    onLaterEpochs.accept(folder.epochs().append(certificate, Ed25519Signatures.fastest()));
  }

  @Override
  public Optional<String> objection(ClusterConfig next) {
    try {
      // Even a replica that leaves must be able to read the next epoch's configuration.
      ClusterFile.requireReadable(next);
      UsigCertificateChecker.requireValidPins(next);
      if (folder.id().index() >= next.size()) {
        return Optional.empty();
      }
      ProtocolLoader.find(next.protocol());
      StagedFiles.check(folder, next);
      services.check(folder, next);
      return Optional.empty();
    } catch (ConfigException e) {
      return Optional.of(String.valueOf(e.getMessage()));
    }
  }

  private void logOpened() {
    ClusterConfig cluster = folder.cluster();
    LOG.info(
        "{} listens on {}: epoch {}, {}, f={}, durability {}, {}",
        folder.id(),
        folder.listenAddress(),
        cluster.epoch(),
        EnumNames.of(cluster.protocol()),
        cluster.f(),
        EnumNames.of(folder.settings().durability()),
        cluster.protocol().needsUsig()
            ? "usig " + EnumNames.of(folder.backend())
            : cluster.isWitness(folder.id()) ? "a witness" : "an executor");
    folder.backendMismatchWarning().ifPresent(warning -> LOG.warn("{}", warning));
  }

  /** Creates a stage whose queue length appears in the metrics under a name. */
  private Stage newMonitoredStage(String name) {
    StageExecutor.ThreadedStage stage = newStage(name);
    metrics.onStage(name, stage::queued);
    return stage;
  }
}
