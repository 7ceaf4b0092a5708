package dev.tagma.internal.script;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.sim.Post;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Simulation;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A script's hold on the network: it drops what rules name, and records all that was sent. A route
 * is written {@code "01>2"}: from replica 0 or 1, to replica 2. {@code *} is any replica, and
 * {@code c} any client. {@code r} is a replica that has no seat.
 */
public final class Wires {
  private record Sent(String from, String to, Object message) {
    boolean takes(String route) {
      int arrow = route.indexOf('>');
      return isAmong(from, route.substring(0, arrow)) && isAmong(to, route.substring(arrow + 1));
    }

    /** Returns the message, and the headers in it. */
    Stream<Object> parts() {
      return Stream.concat(
          Stream.of(message),
          message instanceof Certified certified
              ? certified.bundle().headers().stream()
              : Stream.empty());
    }

    private static boolean isAmong(String party, String parties) {
      return parties.contains(party) || (parties.contains("*") && !party.equals("c"));
    }
  }

  private final Simulation sim;
  private final List<Predicate<Sent>> rules = new ArrayList<>();
  private final List<Sent> posts = new ArrayList<>();

  public Wires(Simulation sim) {
    this.sim = sim;
    sim.network().setPostFilter(this::passes);
  }

  /** From now on drops what takes a route: all of it, or the messages and headers of some kinds. */
  public Wires drop(String route, Class<?>... kinds) {
    rules.add(post -> post.takes(route)
        && (kinds.length == 0
            || post.parts()
                .anyMatch(part -> Stream.of(kinds).anyMatch(kind -> kind.isInstance(part)))));
    return this;
  }

  /** From now on drops all that takes a route, but for one kind. */
  public Wires dropAllBut(String route, Class<?> kind) {
    rules.add(post -> post.takes(route) && !kind.isInstance(post.message()));
    return this;
  }

  public Wires heal() {
    rules.clear();
    sim.network().setPostFilter(this::passes);
    return this;
  }

  /**
   * Returns the messages or headers of a kind that were sent on a route, whether they arrived or
   * not.
   */
  public <T> List<T> sent(String route, Class<T> kind) {
    return posts.stream()
        .filter(post -> post.takes(route))
        .flatMap(Sent::parts)
        .filter(kind::isInstance)
        .map(kind::cast)
        .distinct()
        .toList();
  }

  /** Returns the messages that were sent on a route, each as often as it was sent. */
  public List<Object> all(String route) {
    return posts.stream().filter(post -> post.takes(route)).map(Sent::message).toList();
  }

  /** Forgets what was sent so far. */
  public void forget() {
    posts.clear();
  }

  public <T> T last(String route, Class<T> kind) {
    List<T> all = sent(route, kind);
    assertThat(all).as("%s on %s", kind.getSimpleName(), route).isNotEmpty();
    return all.get(all.size() - 1);
  }

  public Object decode(Principal from, Principal to, byte[] bytes) {
    return Post.decode(sim.kit(sim.cluster().protocol()), from, to, bytes);
  }

  /** Records a message of the latest epoch, and returns whether the rules let it through. */
  public boolean passes(Principal from, Principal to, byte[] bytes) {
    return passes(new Sent(name(from), name(to), decode(from, to, bytes)));
  }

  private boolean passes(Post post) {
    Principal from = post.from().principal();
    Principal to = post.to().principal();
    ProtocolKit kit = sim.kit(post.from().cluster().protocol());
    return passes(new Sent(name(from), name(to), Post.decode(kit, from, to, post.message())));
  }

  private boolean passes(Sent sent) {
    posts.add(sent);
    return rules.stream().noneMatch(rule -> rule.test(sent));
  }

  private static String name(Principal party) {
    if (party instanceof ReplicaId replica) {
      return Integer.toString(replica.index());
    }
    return party instanceof Retired ? "r" : "c";
  }
}
