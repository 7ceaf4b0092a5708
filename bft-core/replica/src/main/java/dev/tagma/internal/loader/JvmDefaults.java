package dev.tagma.internal.loader;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.error.ConfigException;
import java.lang.reflect.Field;
import java.lang.reflect.InaccessibleObjectException;
import java.nio.charset.Charset;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.TimeZone;

/**
 * The JVM's default locale, time zone and charset. {@code String.format}, {@code toLowerCase},
 * {@code getBytes} and many other methods use them implicitly, so they must be equal on all
 * replicas. They affect the whole JVM, so only Tagma's own processes set them, and an embedded
 * replica does not.
 */
public final class JvmDefaults {
  private JvmDefaults() {}

  /**
   * Sets the defaults to {@code en_US}, UTC and UTF-8, if the execution rules ask for fixed
   * defaults. The execution version never falls, so the host's defaults never have to be restored.
   *
   * @throws ConfigException if the charset cannot be set
   */
  public static void applyIfRequired(ExecutionRules rules) {
    if (rules.fixesJvmDefaults()) {
      Locale.setDefault(Locale.US);
      TimeZone.setDefault(TimeZone.getTimeZone(ZoneOffset.UTC));
      if (!Charset.defaultCharset().equals(UTF_8)) {
        useUtf8();
      }
    }
  }

  /**
   * Sets the default charset by reflection, since JDK 17 takes it from the host and has no method
   * to change it. A JVM option would not do: a replica must keep the host's charset until its
   * cluster is upgraded to execution version 2, which happens while the replica runs.
   */
  private static void useUtf8() {
    try {
      Field charset = Charset.class.getDeclaredField("defaultCharset");
      charset.setAccessible(true);
      charset.set(null, UTF_8);
    } catch (ReflectiveOperationException | InaccessibleObjectException e) {
      throw new ConfigException(
          "the JVM's default charset is " + Charset.defaultCharset()
              + ", and a service must see UTF-8 on every replica; set TAGMA_OPTS=-Dfile.encoding=UTF-8",
          e);
    }
  }
}
