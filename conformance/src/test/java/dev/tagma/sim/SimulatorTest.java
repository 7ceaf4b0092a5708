package dev.tagma.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests of the public {@code Simulator}, as a service's author uses it. It must pass a
 * deterministic service, and name the cause when a service is not deterministic or breaks an
 * invariant.
 */
class SimulatorTest {
  private static final Bytes ACCOUNTS = Bytes.utf8("account/");

  /**
   * A deterministic service. A command moves 1 from the account that its first byte names to the
   * account that its second byte names. It throws if the first account would fall below -3. The
   * balances always add up to 0.
   */
  private static class Bank implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      if (add(tx, command.slice(0, 1), -1) < -3) {
        throw new IllegalStateException("overdrawn");
      }
      add(tx, command.slice(1, 2), 1);
      return Bytes.utf8(tx.time() + " " + tx.random().nextInt());
    }

    @Override
    public Bytes query(Bytes account, State state) {
      return state.get(ACCOUNTS.concat(account)).orElse(Bytes.utf8("0"));
    }

    long add(Transaction tx, Bytes account, long amount) {
      long balance =
          Long.parseLong(tx.get(ACCOUNTS.concat(account)).map(Bytes::toUtf8).orElse("0")) + amount;
      tx.put(ACCOUNTS.concat(account), Bytes.utf8(Long.toString(balance)));
      return balance;
    }
  }

  /** Returns a simulator that makes random transfers and queries among five accounts. */
  private static Simulator simulatorOf(Supplier<Bank> banks) {
    return Simulator.of(banks)
        .commands(random -> Bytes.utf8("" + random.nextInt(5) + random.nextInt(5)))
        .queries(random -> Bytes.utf8("" + random.nextInt(5)));
  }

  private static void assertBalanced(State state) {
    long total = 0;
    for (Map.Entry<Bytes, Bytes> account : state.scan(ACCOUNTS)) {
      total += Long.parseLong(account.getValue().toUtf8());
    }
    assertThat(total).as("the total").isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"pbft", "zyzzyva", "zyzzyva5", "minbft", "minzyzzyva"})
  @Tag("long")
  void aDeterministicServicePassesAlsoWhereDisksFailItsReadsAndCommandsAreRolledBack(
      String protocol) {
    AtomicInteger checks = new AtomicInteger();

    simulatorOf(Bank::new)
        .invariant(SimulatorTest::assertBalanced)
        .invariant(state -> checks.incrementAndGet())
        .cluster(protocol, 1)
        .run(1, 12);

    assertThat(checks).hasValueGreaterThan(1_500);
  }

  @Test
  @Tag("long")
  void largeCommandsAndFiveReplicasPass() {
    AtomicInteger checks = new AtomicInteger();

    Simulator.of(Bank::new)
        .commands(random -> Bytes.of(new byte[20_000]))
        .invariant(state -> checks.incrementAndGet())
        .cluster("MinBFT", 2)
        .run(1, 3);

    assertThat(checks).hasPositiveValue();
  }

  @Test
  void aWriteOfTheSystemClockIsReportedWithItsSeedCommandAndKey() {
    assertReportedAsNondeterministic("the key", "stamp", () -> new Bank() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        tx.put(Bytes.utf8("stamp"), Bytes.utf8("" + System.nanoTime()));
        return super.execute(command, tx);
      }
    });
  }

  @Test
  void aFieldThatARestartLosesIsFound() {
    assertReportedAsNondeterministic("two executions of the command", " gave ", () -> new Bank() {
      private int calls;

      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        return Bytes.utf8("call " + ++calls);
      }
    });
  }

  @Test
  void aQueryThatDependsOnAFieldIsFound() {
    assertReportedAsNondeterministic("the query", "a new instance", () -> new Bank() {
      private int calls;

      @Override
      public Bytes query(Bytes account, State state) {
        return Bytes.utf8("call " + ++calls);
      }
    });
  }

  @Test
  void aBrokenInvariantIsReportedWithItsOwnMessage() {
    Simulator leaky = simulatorOf(() -> new Bank() {
      @Override
      long add(Transaction tx, Bytes account, long amount) {
        return super.add(tx, account, amount < 0 ? amount : 2 * amount);
      }
    });

    assertThatThrownBy(() -> leaky.invariant(SimulatorTest::assertBalanced).run(1, 1))
        .isInstanceOf(AssertionError.class)
        .hasMessageContainingAll("seed 1", "an invariant fails after the command", "the total");
  }

  @Test
  void everySeedHasCommandsOfAnAdminAndOfAnotherClient() {
    for (long seed = 1; seed <= 3; seed++) {
      Set<Caller.Role> roles = new HashSet<>();
      simulatorOf(() -> new Bank() {
            @Override
            public Bytes execute(Bytes command, Transaction tx) {
              roles.add(tx.client().role());
              return super.execute(command, tx);
            }
          })
          .invariant(SimulatorTest::assertBalanced)
          .run(seed, seed);
      assertThat(roles).contains(Caller.Role.ADMIN, Caller.Role.READ_WRITE);
    }
  }

  @Test
  void aTestInWhichEveryCommandThrowsDoesNotPass() {
    Simulator closed = simulatorOf(() -> new Bank() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        throw new IllegalStateException("closed today");
      }
    });
    assertThatThrownBy(() -> closed.run(1, 2))
        .isInstanceOf(AssertionError.class)
        .hasMessageContainingAll("no command succeeded", "closed today");
  }

  @Test
  void wrongUseIsRefused() {
    assertThatThrownBy(() -> Simulator.of(Bank::new).run(1, 1))
        .hasMessageContaining("commands(...)");
    assertThatThrownBy(() -> simulatorOf(Bank::new).run(2, 1))
        .hasMessageContaining("below the first");
    assertThatThrownBy(() -> simulatorOf(Bank::new).cluster("minbtf", 1))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("minbft");
    assertThatThrownBy(() -> simulatorOf(Bank::new).cluster("minbft", 0))
        .hasMessageContaining("from 1 to 10");
  }

  /**
   * Asserts that the simulator finds a service not to be deterministic within five seeds, and that
   * its message holds both texts.
   */
  private static void assertReportedAsNondeterministic(
      String words, String moreWords, Supplier<Bank> banks) {
    assertThatThrownBy(() -> simulatorOf(banks).run(1, 5))
        .isInstanceOf(AssertionError.class)
        .hasMessageContainingAll("on seed ", "the service is not deterministic", words, moreWords);
  }
}
