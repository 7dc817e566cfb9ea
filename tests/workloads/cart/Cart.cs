// Splits its time 75:25 under Route, Checkout and Totals. Usage: Cart MODE SECONDS
using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace App;

public class Cart
{
    // What the JIT inlines leaves no trace.
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static long sink;

    [MethodImpl(Apart)]
    public static long Prices(long sum)
    {
        for (int i = 0; i < 75000; i++) sum = (sum * 31 + i) % 65521;
        return sum;
    }

    [MethodImpl(Apart)]
    public static long Taxes(long sum)
    {
        for (int i = 0; i < 25000; i++) sum = (sum * 31 + i) % 65521;
        return sum;
    }

    [MethodImpl(Apart)]
    long Totals<T>()
    {
        sink++;
        sink = Prices(sink); // the heavy call
        return Taxes(sink) + 1;
    }

    [MethodImpl(Apart)] static long Checkout() => new Cart().Totals<string>() + 1;
    [MethodImpl(Apart)] public static long Route() => Checkout() + 1;

    [MethodImpl(Apart)]
    static void Split(double seconds)
    {
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;) sink = Route();
    }

    [MethodImpl(Apart)]
    static void Descend(double seconds, int depth)
    {
        if (depth > 1) Descend(seconds, depth - 1); else Split(seconds);
        sink++;
    }

    // Each method is freed once it has run, and later ones take its place.
    static void Churn(double seconds)
    {
        var clock = Stopwatch.StartNew();
        for (int number = 1000; clock.Elapsed.TotalSeconds < seconds; number++)
        {
            string callee = number % 3 == 0 ? "Prices" : "Taxes";
            var method = new DynamicMethod($"calls_{char.ToLower(callee[0])}_{number}", typeof(long), [typeof(long)]);
            var code = method.GetILGenerator();
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Call, typeof(Cart).GetMethod(callee));
            code.Emit(OpCodes.Neg);
            code.Emit(OpCodes.Ret);
            var call = method.CreateDelegate<Func<long, long>>();
            var own = Stopwatch.StartNew();
            while (own.ElapsedMilliseconds < (number % 8 == 0 ? 200 : 5)) sink = call(1);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    static void Main(string[] words)
    {
        double seconds = double.Parse(words[1]);
        switch (words[0])
        {
        case "split": Split(seconds); break;
        case "descend": Descend(seconds, 200); break;
        case "churn": Churn(seconds); break;
        case "asleep": Thread.Sleep(TimeSpan.FromSeconds(seconds)); break;
        case "thread": new Thread(() => Split(seconds)).Start(); break;
        // These methods of the framework are precompiled, and are called too seldom to be replaced.
        case "precompiled": sink = new object[] { 1, 2 }.OrderBy(each => { Split(seconds / 2); return each; }).ToList().Count; break;
        }
    }
}
