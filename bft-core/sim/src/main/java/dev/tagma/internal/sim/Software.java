package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** What a {@link SimReplica} runs from its next start on. */
public final class Software {
  private Supplier<Service> service;
  private UnaryOperator<Protocol.Factory> protocol = UnaryOperator.identity();
  private boolean corrupt;
  private UnaryOperator<Receiver> disguise = UnaryOperator.identity();
  private Predicate<Principal> reaches = peer -> true;

  Software(Supplier<Service> service) {
    this.service = service;
  }

  public void setService(Supplier<Service> service) {
    this.service = service;
  }

  /** Has another protocol run in place of the real one. */
  void corrupt(Function<Host, Protocol<?>> corrupted) {
    corrupt = true;
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return corrupted.apply(host);
      }
    };
  }

  /** Has the protocol run on a host that a test can watch. */
  public void wrapHost(UnaryOperator<Host> wrapper) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return real.recover(wrapper.apply(host), records);
      }
    };
  }

  /** Has the protocol lie about the counter values that it has seen, and otherwise behave. */
  public void falsifyCounters(UnaryOperator<List<Long>> lie) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return falsified(real.recover(host, records), lie);
      }
    };
  }

  private static <M> Protocol<M> falsified(Protocol<M> real, UnaryOperator<List<Long>> lie) {
    return new ForwardingProtocol<M>() {
      @Override
      protected Protocol<M> inner() {
        return real;
      }

      @Override
      public List<Long> holdCounters(long lastSlot) {
        return lie.apply(real.holdCounters(lastSlot));
      }

      @Override
      public boolean certifyInStream(Digest renewal) {
        return real.certifyInStream(renewal);
      }

      @Override
      public void logAgain() {
        real.logAgain();
      }
    };
  }

  /** Has the records that the protocol takes into an epoch pass through a test's hands. */
  public void wrapInheritance(UnaryOperator<List<Encodable>> wrapper) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return real.recover(host, records);
      }

      @Override
      public List<Encodable> inherit(
          ReplicaId self, Cluster earlier, List<Bytes> records, Cluster next) {
        return wrapper.apply(real.inherit(self, earlier, records, next));
      }
    };
  }

  /** Has the process speak through a wrapper and only to some peers. */
  void disguise(UnaryOperator<Receiver> wrapper, Predicate<Principal> peers) {
    disguise = wrapper;
    reaches = peers;
  }

  Service newService() {
    return service.get();
  }

  Protocol.Factory protocol(Protocol.Factory real) {
    return protocol.apply(real);
  }

  boolean isCorrupt() {
    return corrupt;
  }

  SimNetwork.Node join(SimNetwork network, Party party, Receiver receiver) {
    return network.join(party, disguise.apply(receiver), reaches);
  }
}
