package dev.tagma.internal.server;

import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.metrics.Meters;
import dev.tagma.internal.metrics.TimedUsig;
import dev.tagma.internal.net.LoopLease;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.BatchClock;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.Recovery;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.SteadyClock;
import dev.tagma.internal.stage.CallWatchdog;
import dev.tagma.internal.stage.Crew;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.ThreadWorkers;
import dev.tagma.internal.state.RocksCopy;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Optional;
import java.util.function.Consumer;

/** A member's stages on threads, with its port, its log and its store. */
final class Pipeline extends Role implements Environment.Keeper {

  private static final long RECOVERY_POLL_MILLIS = 250;

  private final ServiceSource services;
  private final Meters meters;
  private final SteadyClock steadyClock;
  private final Consumer<Epochs> onLater;

  private final Recoverer recoverer;

  Pipeline(
      ReplicaFolder folder,
      ServiceSource services,
      Meters meters,
      SteadyClock steadyClock,
      Recoverer recoverer,
      Consumer<Epochs> onLater,
      Consumer<Throwable> onFailure) {
    super(folder, onFailure);
    this.services = services;
    this.meters = meters;
    this.steadyClock = steadyClock;
    this.recoverer = recoverer;
    this.onLater = onLater;
  }

  /**
   * Opens the replica, and returns once it listens. It runs {@code stopToRecover} when its turn for
   * that has come.
   */
  void open(OpenStore store, Runnable stopToRecover) throws IOException {
    Cluster cluster = folder.cluster();
    KeyFolder keys = new KeyFolder(folder.path());
    Keyring keyring = keys.keyring(cluster, folder.id());
    TlsKey tls = keys.tls(cluster, folder.id());
    Service service = services.of(folder);
    if (!Files.isDirectory(folder.log())) {
      throw Log.lost("the log in " + folder.log() + " is missing");
    }
    int cores = Runtime.getRuntime().availableProcessors();
    String threads = "tagma-" + folder.id().index();
    CallWatchdog watchdog =
        own(new CallWatchdog(threads, stackBytes(), meters::onAbandonedCalls, this::fail));
    Environment environment = new Environment(
        Clock.SYSTEM,
        new BatchClock(steadyClock, cluster),
        folder.settings().timeoutMillis(),
        this::meteredStage,
        Math.max(1, Math.min(cores / 2, 8)),
        own(new ThreadWorkers(threads + "-work", folder.settings().workers(), stackBytes())),
        watchdog,
        new ReplyMarkFile(folder.data().resolve("replied"), folder.logSettings().boot()),
        new FileDisk(folder.log(), meters::onSync),
        folder.logSettings(),
        store.lendTo(this),
        Optional.of(folder.damagedState())
            .filter(Files::isDirectory)
            .map(path -> own(new RocksCopy(path))),
        folder.scrubSettings(),
        certified -> new TimedUsig(openUsig(certified), meters),
        this::usigState,
        () -> KeyFolder.random(Batch.SEED_BYTES),
        this,
        meters);
    meters.enter(cluster, this::usigState);
    own(meters::leave);
    Replica replica = Replica.open(
        folder.epochs(),
        folder.id(),
        keyring,
        Protocols.find(cluster.protocol()),
        service,
        environment);
    own(() -> replica.close(!hasFailed()));
    startStages(watchdog::hurry);

    Transport transport = own(new Transport(
        folder.epochs(),
        folder.id(),
        tls,
        LoopLease.own(Math.max(1, Math.min(cores / 4, 4))),
        onLater));
    listen(transport, replica.receiver());
    transport.dial(replica.receiver());
    transport.repeat(Protocol.TICK_MILLIS, replica::tick);
    recoverer.onOpened(folder, replica, transport);
    transport.repeat(RECOVERY_POLL_MILLIS, () -> recoverer.poll(folder, replica, stopToRecover));
  }

  @Override
  public Optional<Recovery> recovery() {
    return recoverer.running();
  }

  @Override
  public AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question) {
    return recoverer.onAsked(question);
  }

  @Override
  public void onHandover(Handover handover) {
    onLater.accept(folder.epochs().then(handover, Ed25519Signatures.fastest()));
  }

  @Override
  public Optional<String> objection(Cluster next) {
    if (folder.id().index() >= next.size()) {
      return Optional.empty();
    }
    try {
      Protocols.find(next.protocol());
      NextFiles.check(folder, next);
      services.check(folder, next);
      return Optional.empty();
    } catch (ConfigException e) {
      return Optional.of(String.valueOf(e.getMessage()));
    }
  }

  private Stage meteredStage(String name) {
    Crew.Station stage = newStage();
    meters.onStage(name, stage::queued);
    return stage;
  }
}
