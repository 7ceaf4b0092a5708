package dev.tagma.internal.admin;

import dev.tagma.Bytes;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.replica.peer.AdminMessage;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import java.util.function.Consumer;

/**
 * Gathers a cluster's epochs from the first one on, for its history and for a backup file that can
 * be verified from the first configuration. A client that joined after epoch 0 may lack the early
 * ones, and then fetches them from the replicas.
 */
public final class EpochFetcher {
  /**
   * How long the first poll for a page of records waits for slow replicas. Each further poll waits
   * twice as long, up to {@link #MAX_WAIT_MILLIS}.
   */
  private static final long FIRST_WAIT_MILLIS = 250;

  private static final long MAX_WAIT_MILLIS = 16_000;

  private EpochFetcher() {}

  /**
   * Returns the epoch certificates that lead from epoch 0 to a given epoch, the oldest first. If
   * the replicas do not supply the early ones, it warns and returns the rest, since the backup is
   * still worth keeping.
   */
  public static List<EpochCertificate> certificatesUpTo(
      long epoch, AdminClient admin, Consumer<String> warnings) throws InterruptedException {
    EpochChain epochs = allEpochs(
        admin,
        reason -> warnings.accept("this backup cannot be verified from a cluster.yaml before epoch "
            + admin.poller().epochs().first().epoch() + ": " + reason));
    long first = epochs.first().epoch();
    return epochs.certificatesSince(first).subList(0, (int) (epoch - first));
  }

  /**
   * Returns the chain from epoch 0 on. If the replicas do not supply the early epochs, it passes
   * the reason to {@code onIncomplete}, and returns the chain that the client has.
   */
  public static EpochChain allEpochs(AdminClient admin, Consumer<String> onIncomplete)
      throws InterruptedException {
    EpochChain epochs = admin.poller().epochs();
    try {
      return epochs.first().epoch() == 0 ? epochs : fetch(admin, epochs.current());
    } catch (FatalException e) {
      onIncomplete.accept(String.valueOf(e.getMessage()));
      return epochs;
    }
  }

  /** Fetches and verifies the chain from epoch 0 to a configuration that is known to be true. */
  private static EpochChain fetch(AdminClient admin, ClusterConfig known)
      throws InterruptedException {
    EpochChain epochs = await(admin, 0, (answers, f) -> firstEpoch(answers, f).map(EpochChain::of));
    while (epochs.number() < known.epoch()) {
      EpochChain before = epochs;
      // Wait for f+1 answers, so that a faulty replica cannot slow the fetch with short ones.
      epochs = await(
          admin,
          before.number() + 1,
          (answers, f) -> Optional.of(answers)
              .filter(all -> all.size() > f)
              .map(all -> extend(before, all, known.epoch()))
              .filter(after -> after.number() > before.number()));
    }
    if (!epochs.current().digest().equals(known.digest())) {
      throw new FatalException("the replicas' epochs do not lead to this client's configuration");
    }
    return epochs;
  }

  /**
   * Asks all replicas for the records from an epoch on, until their answers give a chain.
   *
   * @param toChain takes the records that each replica has sent, and f
   */
  private static EpochChain await(
      AdminClient admin,
      long from,
      BiFunction<List<List<Bytes>>, Integer, Optional<EpochChain>> toChain)
      throws InterruptedException {
    AtomicLong wait = new AtomicLong(FIRST_WAIT_MILLIS);
    return admin.await("the replicas have not sent epoch " + from, () -> {
      ReplicaPoller.PollResult<List<Bytes>> poll = admin
          .poller()
          .ask(
              new AdminMessage.AskEpochs(from).encode(),
              in -> AdminMessage.readIf(in, AdminMessage.EpochRecords.class)
                  .filter(answer -> answer.from() == from)
                  .map(AdminMessage.EpochRecords::records),
              replica -> true,
              Duration.ofMillis(wait.getAndUpdate(last -> Math.min(2 * last, MAX_WAIT_MILLIS))));
      return toChain.apply(poll.answers(), poll.cluster().f());
    });
  }

  /**
   * Returns the configuration that f+1 answers start with. Nobody has signed epoch 0, so one
   * replica's word is not enough.
   */
  static Optional<ClusterConfig> firstEpoch(List<List<Bytes>> answers, int f) {
    Map<Digest, Integer> votes = new HashMap<>();
    for (List<Bytes> records : answers) {
      try {
        MalformedException.require(!records.isEmpty(), "it has no record");
        ClusterConfig first = Decoder.decode(records.get(0), EpochChain::readFullEncoding);
        if (votes.merge(first.digest(), 1, Integer::sum) > f) {
          return Optional.of(first);
        }
      } catch (MalformedException | ConfigException fromAFaultyReplica) {
        // The other answers may be enough.
      }
    }
    return Optional.empty();
  }

  /**
   * Extends a chain by the valid epoch certificates in some answers, at most up to the epoch
   * {@code last}. Each answer starts with the epoch after the chain's current one.
   */
  static EpochChain extend(EpochChain before, List<List<Bytes>> answers, long last) {
    EpochChain epochs = before;
    for (List<Bytes> records : answers) {
      try {
        for (int i = (int) (epochs.number() - before.number());
            i < records.size() && epochs.number() < last;
            i++) {
          epochs = epochs.append(
              Decoder.decode(records.get(i), EpochCertificate::read), Ed25519Signatures.fastest());
        }
      } catch (MalformedException | ConfigException fromAFaultyReplica) {
        // The next answer continues from the last valid certificate.
      }
    }
    return epochs;
  }
}
