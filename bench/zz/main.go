package main
import ("fmt";"os";"math";"strconv";"github.com/pnlab/pnlab/pnlib")
func main(){ os.Setenv("PNLAB_CACHE","off")
 eq:= pnlib.Semilinear(0.1, "u^3", pnlib.UnitSquare, pnlib.Dirichlet)
 truth:=pnlib.Func(os.Args[1]).On(eq); n,_:=strconv.Atoi(os.Args[2])
 g:=pnlib.Must(eq.Domain.Grid(15))
 for seed:=range uint64(14){
  d:=eq.Simulate(truth,pnlib.Design{N:n,Sigma:0.5,Seed:seed})
  for _,pr:=range []pnlib.Prior{{},{Space:pnlib.Splines(4,2)},{Space:pnlib.Splines(4,3)},{Space:pnlib.Splines(4,4)}}{
  p:=eq.Posterior(d.WithoutSigma(),pr); s,_:=p.Summary()
  e,sd:=pnlib.Must(p.MAP().Minus(truth).Values(g...)), pnlib.Must(p.SD().Values(g...)); c:=0.
  for i:=range e{if math.Abs(e[i])<1.96*sd[i]{c+=100./float64(len(e))}}
  fmt.Printf("J%d c%3.0f s%.2f b%5.2f a%-7.3g E%.1f | ",s.Level[0],c,s.Sigma,s.Prior.Smoothness,s.Prior.Amplitude,s.LogEvidence)}
  fmt.Println()
 }}
