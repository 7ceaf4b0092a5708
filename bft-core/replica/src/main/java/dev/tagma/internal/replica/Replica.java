package dev.tagma.internal.replica;

import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/**
 * A replica's stages, and the queues between them.
 *
 * <pre>
 * network -> verify -> order -> log -> usig -> network
 *                        \-> execute -> reply
 *                               \-> checkpoint
 * </pre>
 *
 * Threads, sockets, disks and time all come from the {@link Environment}. No stage may run before
 * {@link #open} has returned.
 */
public final class Replica {
  private final Log log;
  private final Orderer orderer;
  private final Execution execution;
  private final Checkpointer checkpointer;
  private final Stage checkpointing;
  private final Stage certifying;
  private final Receiver receiver;
  private final AtomicBoolean tickIsPosted = new AtomicBoolean();

  private Replica(
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment,
      Recovered recovered) {
    Wiring wiring = new Wiring();
    log = recovered.log();
    checkpointing = environment.stages().apply("checkpoint");
    certifying = environment.stages().apply("usig");
    checkpointer = new Checkpointer(recovered.state(), wiring);
    execution = new Execution(keyring.cluster(), service, environment, recovered, wiring);
    orderer = new Orderer(self, keyring, environment, recovered, wiring);
    receiver = new Ingress<>(
        keyring,
        environment,
        orderer.start(factory, recovered.protocolRecords()),
        orderer,
        execution);
  }

  /** Recovers a replica from its disk. */
  public static Replica open(
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment)
      throws IOException {
    Recovered recovered = Recovered.read(keyring.cluster(), environment);
    try {
      return new Replica(self, keyring, factory, service, environment, recovered);
    } catch (RuntimeException e) {
      recovered.log().close();
      throw e;
    }
  }

  /** Returns what a replica's log is marked with, so that no other replica opens it. */
  public static Digest logOwner(Cluster cluster, ReplicaId replica) {
    return Digest.of(new Encoder().raw(cluster.id()).value(replica));
  }

  /** Returns where the network is to deliver. */
  public Receiver receiver() {
    return receiver;
  }

  /** Must be called every {@link Protocol#TICK_MILLIS}. Thread-safe. */
  public void tick() {
    if (tickIsPosted.compareAndSet(false, true)) {
      orderer.post(() -> {
        tickIsPosted.set(false);
        orderer.onTick();
      });
    }
  }

  /**
   * Closes the log, once every stage has stopped.
   *
   * @param clean whether to record a clean stop. After a failure that would be unsound, since a
   *     sync that follows a failed one can succeed without having written anything
   */
  public void close(boolean clean) throws IOException {
    try (log) {
      if (clean) {
        log.finish();
      }
    }
  }

  private final class Wiring
      implements Orderer.Downstream, Execution.Downstream, Checkpointer.Downstream {
    @Override
    public void certify(Usig usig, long counter, Digest message) {
      certifying.post(() -> {
        Ui ui = usig.createUi(counter, message);
        orderer.post(() -> orderer.protocol().onCertified(ui));
      });
    }

    @Override
    public void execute(Position position, Supplier<Batch> batch) {
      execution.stage().post(() -> execution.onCommitted(position, batch));
    }

    @Override
    public void executed(long slot) {
      orderer.post(() -> orderer.onExecuted(slot));
    }

    @Override
    public void checkpoint(Position position, Writes writes) {
      checkpointing.post(() -> checkpointer.onFrozen(position, writes));
    }

    @Override
    public void hashed(Snapshot checkpoint) {
      orderer.post(() -> orderer.protocol().onCheckpoint(checkpoint));
    }

    @Override
    public void stable(Snapshot checkpoint) {
      checkpointing.post(() -> checkpointer.onStable(checkpoint));
    }

    @Override
    public void stored(Snapshot checkpoint) {
      execution.stage().post(() -> execution.onStored(checkpoint));
      orderer.post(() -> orderer.onStored(checkpoint.slot()));
    }
  }
}
