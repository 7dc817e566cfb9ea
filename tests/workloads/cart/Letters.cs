// Spins for ever under a method of FSharp.Core, which comes precompiled and holds its own PDB.
using Microsoft.FSharp.Core;

static class Letters
{
    static volatile bool done;

    static char Spin(char letter)
    {
        while (!done) { }
        return letter;
    }

    static void Main()
    {
        StringModule.Map(FuncConvert.FromFunc<char, char>(Spin), "ab"); // the call
    }
}
