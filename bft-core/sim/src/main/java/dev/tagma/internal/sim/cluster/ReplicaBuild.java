package dev.tagma.internal.sim.cluster;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.StreamRules;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.ForwardingFactory;
import dev.tagma.internal.sim.protocol.ForwardingProtocol;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * The code that a {@link SimReplica} runs: its service, its protocol, and any wrapper around its
 * connections. A change takes effect at the next start. Each method that changes the protocol
 * replaces the effect of the previous one.
 */
public final class ReplicaBuild {
  private Supplier<Service> service;
  private UnaryOperator<Protocol.Factory> protocol = UnaryOperator.identity();
  private boolean byzantine;
  private UnaryOperator<Receiver> receiverWrapper = UnaryOperator.identity();
  private Predicate<Principal> reaches = peer -> true;

  ReplicaBuild(Supplier<Service> service) {
    this.service = service;
  }

  public void setService(Supplier<Service> service) {
    this.service = service;
  }

  /**
   * Runs a Byzantine protocol in place of the real one. It starts afresh each time, and ignores the
   * log.
   */
  public void useByzantineProtocol(
      BiFunction<Host, TrustedCounter, Protocol<?>> byzantineProtocol) {
    byzantine = true;
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
        return byzantineProtocol.apply(host, counter);
      }
    };
  }

  /**
   * Runs the real protocol on a wrapped host, through which a test can observe or change the
   * protocol's effects.
   */
  public void wrapHost(UnaryOperator<Host> wrapper) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
        return real.replay(wrapper.apply(host), counter, records);
      }
    };
  }

  /**
   * Makes the protocol falsify the counter values that it reports for the next epoch's start
   * values. It is correct in all else.
   */
  public void falsifyCounters(UnaryOperator<List<Long>> falsify) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
        return falsified(real.replay(host, counter, records), falsify);
      }
    };
  }

  private static <M> Protocol<M> falsified(Protocol<M> real, UnaryOperator<List<Long>> falsify) {
    return new ForwardingProtocol<M>() {
      @Override
      protected Protocol<M> inner() {
        return real;
      }

      @Override
      public StreamRules streamRules() {
        return new FalsifiedStreamRules(real.streamRules(), falsify);
      }

      @Override
      public void logAgain() {
        real.logAgain();
      }
    };
  }

  private record FalsifiedStreamRules(StreamRules real, UnaryOperator<List<Long>> falsify)
      implements StreamRules {
    @Override
    public List<Long> prepareStartValues(long lastSlot) {
      return falsify.apply(real.prepareStartValues(lastSlot));
    }

    @Override
    public boolean certifyInStream(
        Digest renewal, LongSupplier knownSlot, Consumer<UsigCertificate> onCertified) {
      return real.certifyInStream(renewal, knownSlot, onCertified);
    }

    @Override
    public VoterTracker newVoterTracker() {
      return real.newVoterTracker();
    }
  }

  /**
   * Lets a test observe or change the log records that the protocol carries over into a new epoch.
   */
  public void wrapEpochCarryOver(UnaryOperator<List<Encodable>> wrapper) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
        return real.replay(host, counter, records);
      }

      @Override
      public List<Encodable> inherit(
          ReplicaId self, ClusterConfig earlier, List<Bytes> records, ClusterConfig next) {
        return wrapper.apply(real.inherit(self, earlier, records, next));
      }
    };
  }

  /**
   * Wraps the process's receiver, which can then change what it receives and sends, and lets it
   * connect only to the given peers.
   */
  public void wrapNetwork(UnaryOperator<Receiver> wrapper, Predicate<Principal> peers) {
    receiverWrapper = wrapper;
    reaches = peers;
  }

  Service newService() {
    return service.get();
  }

  Protocol.Factory protocol(Protocol.Factory real) {
    return protocol.apply(real);
  }

  boolean isByzantine() {
    return byzantine;
  }

  SimNetwork.Node join(SimNetwork network, SimEndpoint endpoint, Receiver receiver) {
    return network.join(endpoint, receiverWrapper.apply(receiver), reaches);
  }
}
