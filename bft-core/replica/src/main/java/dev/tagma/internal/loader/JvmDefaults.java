package dev.tagma.internal.loader;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.yaml.ConfigException;
import java.lang.reflect.Field;
import java.lang.reflect.InaccessibleObjectException;
import java.nio.charset.Charset;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.TimeZone;

/**
 * The default locale, time zone and charset, which {@code String.format}, {@code toLowerCase},
 * {@code getBytes} and many more use unasked. They belong to the whole JVM, so only Tagma's own
 * processes set them.
 */
public final class JvmDefaults {
  private JvmDefaults() {}

  /**
   * Makes them the same as on every other host, if the rules say so. Versions only rise, so nothing
   * has to put the host's back.
   *
   * @throws ConfigException if the charset cannot be set
   */
  public static void fixFor(ExecutionRules rules) {
    if (rules.fixesJvmDefaults()) {
      Locale.setDefault(Locale.US);
      TimeZone.setDefault(TimeZone.getTimeZone(ZoneOffset.UTC));
      if (!Charset.defaultCharset().equals(UTF_8)) {
        useUtf8();
      }
    }
  }

  /**
   * JDK 17 takes its charset from the host, and has no method that changes it. An option would not
   * do: a replica must keep the host's until its cluster is upgraded, which happens while it runs.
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
